/* Plans the events of one function, once it is known where that function is. */
#pragma once

#include "capture/plan.h"

struct function_plan {
    const struct probe_set *set;
    const struct probe_function *function;
    definition_array definitions;
    const struct target *target;
};

struct error *plan_function(struct plan *plan, const struct probe_request *request,
                            const struct function_plan *wanted) MUST_CHECK;
