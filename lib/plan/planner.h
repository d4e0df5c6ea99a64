/* Makes the plan for a request: finds the functions in the target, and places their probes. */
#pragma once

#include "plan/plan.h"
#include "plan/target.h"

struct probe_request {
    ARRAY(const char *) sets; /* built-in names and files; with no pairs either, the heap */
    ARRAY(const char *) pairs;
    const char *mark;
    const char *allocator;
    bool risks_crash;         /* go on where a return probe may kill the target */
    struct sampling sampling; /* goes with no sets or pairs but the heap */
};

/* `plan` needs plan_deinit whatever the outcome, and must not outlive the target. Members that it
 * could harm are taken out of the target, with a warning. */
struct error *plan_probes(struct plan *plan, struct target *target,
                          const struct probe_request *request) MUST_CHECK;
void plan_deinit(struct plan *plan);
