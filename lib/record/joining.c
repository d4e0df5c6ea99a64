#include "record/joining.h"

#include "record/sampling/sampler.h"

void list_processes(struct recorder *recorder)
{
    const struct recording *recording = recorder->recording;
    recorder->pids = target_pids(recording->target);
    if (recording->child)
        recorder->pids.items[0] = recording->child->pid;
    recorder->newcomers = (struct newcomers){recording->service, .plan = recording->plan};
    ARRAY_FOR_EACH(pid, &recorder->pids)
        newcomers_know(&recorder->newcomers, *pid);
    ARRAY_FOR_EACH(pid, &recording->target->left_out)
        newcomers_know(&recorder->newcomers, *pid);
}

static bool check_for_debugger(struct recorder *recorder, int32_t pid)
{
    AUTO_FREE char *warning = debuggers_check(&recorder->debuggers, pid);
    if (warning)
        recorder->recording->observer.warned(warning);
    return warning != NULL;
}

void check_for_debuggers(struct recorder *recorder)
{
    ARRAY_FOR_EACH(pid, &recorder->transcriber.unwinder.spaces.pids.numbers)
        check_for_debugger(recorder, (int32_t)*pid);
}

void report_first_gaps(struct recorder *recorder, const pid_array *pids, nanoseconds time)
{
    if (recorder->attachment.unheld_because) {
        warnings_add(&recorder->recording->warnings,
                     "the target could not be held still (%s); a thread born during the attach may "
                     "be untraced, and what it frees would show as leaked",
                     recorder->attachment.unheld_because);
        write_gap(recorder, GAP_THREADS_NOT_HELD, time);
        recorder->attachment.unheld_because = NULL;
    }
    ARRAY_FOR_EACH(pid, pids)
        if (check_for_debugger(recorder, *pid))
            write_gap(recorder, GAP_DEBUGGER_CAME_FIRST, time);
}

struct error *connect_processes(struct recorder *recorder, const pid_array *pids)
{
    if (!recorder->recording->child)
        ARRAY_FOR_EACH(pid, pids)
            transcribe_existing(&recorder->transcriber, *pid);
    TRY(event_set_connect(&recorder->attachment.events, LANE_RELEASES));
    return event_set_connect(&recorder->attachment.events, LANE_BULK);
}

void adopt_newcomers(struct recorder *recorder)
{
    struct transcriber *transcriber = &recorder->transcriber;
    struct warnings *warnings = &recorder->recording->warnings;
    if (transcriber->newcomers && transcriber->lost[LANE_SIDEBAND] > 0) {
        warnings_add(warnings, "some births were lost, so processes that joined the service from "
                               "outside after that were not traced");
        transcriber->newcomers = NULL;
        recorder->newcomers.has_left_out = true;
    }
    if (!transcriber->newcomers)
        return;
    AUTO_FREE pid_array pids = newcomers_find(transcriber->newcomers, warnings);
    sampler_admit(recorder, &pids);
    if (pids.count == 0)
        return;
    struct error *error =
        attachment_add(&recorder->attachment, &pids) ?: connect_processes(recorder, &pids);
    for (size_t i = 0; error && i < pids.count; i++)
        recorder->newcomers.has_left_out |=
            warn_of_left_out(pids.items[i], error->message, warnings);
    error_free(error);
    report_first_gaps(recorder, &pids, recorder->drained_until);
}
