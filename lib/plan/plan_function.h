/* Plans the events of one function, once it is known where that function is. */
#pragma once

#include "plan/plan.h"
#include "plan/target.h"
#include "probeset/probe_set.h"

struct function_plan {
    const struct probe_set *set;
    const struct probe_function *function;
    definition_array definitions;
    bool is_standard;   /* a built-in set's, under its own name: by C's rules it does not throw */
    bool has_headers;   /* each block that it is given has glibc's size word before it */
    bool is_known;      /* it belongs to an allocator that we know */
    unsigned allocator; /* which of the heap's, from 1; else 0 */
};

bool is_defined_at(const struct function_plan *function, const struct binary *binary,
                   uint64_t address);

struct error *plan_function(struct plan *plan, const struct target *target,
                            const struct function_plan *wanted, bool risks_crash) MUST_CHECK;
/* In place of plan_function, for the heap of a sampling plan. */
struct error *plan_gated_function(struct plan *plan, const struct function_plan *wanted) MUST_CHECK;
/* Adds what the files of a function that closes descriptors close without calling it. */
void plan_inline_closes(struct plan *plan, const struct function_plan *closer);
