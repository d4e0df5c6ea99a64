#include "record/newcomers.h"

#include "plan/hazards.h"

#include <errno.h>
#include <signal.h>

static bool is_safe_to_trace(struct newcomers *newcomers, int32_t pid, struct warnings *warnings)
{
    const struct plan *plan = newcomers->plan;
    CLEANUP(target_deinit) struct target target;
    struct error *error = target_from_pid(&target, pid);
    AUTO_FREE char *hazard =
        !error && plan_has_return_probes(plan) ? any_return_probe_hazard(&target) : NULL;
    if (hazard)
        error = refuse_or_warn(hazard, plan->risks_crash, warnings);
    if (error)
        newcomers->has_left_out |= warn_of_left_out(pid, error->message, warnings);
    bool is_safe = !error;
    error_free(error);
    return is_safe;
}

/* Their ids may be used again. */
static void forget_the_ended(struct number_set *known)
{
    for (size_t i = known->numbers.count; i-- > 0;)
        if (kill((pid_t)known->numbers.items[i], 0) != 0 && errno == ESRCH)
            number_set_remove(known, (uint32_t)i);
}

pid_array newcomers_find(struct newcomers *newcomers, struct warnings *warnings)
{
    forget_the_ended(&newcomers->known);
    pid_array found = service_list(newcomers->service);
    ARRAY_KEEP_IF(pid, &found,
                  number_set_find(&newcomers->known, (uint64_t)*pid) == NO_ID &&
                      proc_has_memory(*pid));

    CLEANUP(number_set_deinit) struct number_set before = newcomers->listed_once;
    newcomers->listed_once = (struct number_set){0};
    ARRAY_FOR_EACH(pid, &found)
        number_set_add(&newcomers->listed_once, (uint64_t)*pid);
    ARRAY_KEEP_IF(pid, &found, number_set_find(&before, (uint64_t)*pid) != NO_ID);

    ARRAY_FOR_EACH(pid, &found)
        newcomers_know(newcomers, *pid);
    ARRAY_KEEP_IF(pid, &found, is_safe_to_trace(newcomers, *pid, warnings));
    return found;
}

void newcomers_deinit(struct newcomers *newcomers)
{
    number_set_deinit(&newcomers->known);
    number_set_deinit(&newcomers->listed_once);
}
