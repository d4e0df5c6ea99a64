/* What the gate of one file does with each of its functions, wherever a process has that file. */
#pragma once

#include "gate/code/detour.h"
#include "gate/code/runtime.h"

enum {
    GATE_MAX_FUNCTIONS = 100 /* their patches fit in the manifest's page */
};

struct stub_plan {
    const struct gated_function *function;
    struct detour detour;
    enum gate_entry entry;
    size_t stand_in; /* for operator new: the index of malloc or memalign */
};

struct blueprint {
    const struct binary *binary;
    ARRAY(struct stub_plan) stubs;
};

typedef ARRAY(struct blueprint) blueprint_array;

/* One for each file with gated functions. Fails if one of those cannot be sampled safely. The
 * blueprints point into the plan, and need blueprints_deinit whatever the outcome. */
struct error *draw_blueprints(const struct plan *plan, blueprint_array *blueprints) MUST_CHECK;
void blueprints_deinit(blueprint_array *blueprints);
