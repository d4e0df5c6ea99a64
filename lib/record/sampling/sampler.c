#include "record/sampling/sampler.h"

#include "base/io/room.h"
#include "gate/events.h"

#define TIMEOUT (3 * SECOND)
#define LASTING_PROGRAM SECOND /* one that ends sooner is a helper, with no leak that matters */

static bool samples(const struct recorder *recorder)
{
    return sampling_is_on(&recorder->recording->plan->sampling);
}

/* Fails only if no process is left. */
static struct error *for_each_process(struct recorder *recorder, pid_array *pids,
                                      struct error *(*step)(struct gates *, int32_t))
{
    struct error *first_error = NULL;
    CLEANUP(warnings_deinit) struct warnings left_out = {0};
    ARRAY_FOR_EACH(pid, pids) {
        struct error *error = step(&recorder->gates, *pid);
        if (!error)
            continue;
        warn_of_left_out(*pid, error->message, &left_out);
        first_error =
            error_first(first_error, error_wrap(error, "process %d cannot be sampled", *pid));
        *pid = 0;
    }
    ARRAY_KEEP_IF(pid, pids, *pid != 0);
    if (pids->count == 0 && pids == &recorder->pids)
        return first_error;
    error_free(first_error);
    recorder->newcomers.has_left_out |= left_out.messages.count > 0;
    warnings_add_all(&recorder->recording->warnings, &left_out);
    return NULL;
}

struct error *sampler_prepare(struct recorder *recorder)
{
    const struct recording *recording = recorder->recording;
    if (!samples(recorder))
        return NULL;
    struct gates *gates = &recorder->gates;
    *gates = (struct gates){recording->plan, uprobes_owner(),
                            .timeout = MIN(recording->options.longest_pause, TIMEOUT),
                            .room = recorder->room_in_targets};
    TRY(gates_init(gates));
    TRY(recording->child ? gates_make(gates)
                         : for_each_process(recorder, &recorder->pids, gates_map));
    recorder->probes.events = (event_array){0};
    add_gate_events(gates, &recorder->probes.events);
    ARRAY_APPEND(&recorder->probes.events, recording->plan->events.items,
                 recording->plan->events.count);
    return NULL;
}

struct error *sampler_arm(struct recorder *recorder)
{
    return samples(recorder) && !recorder->recording->child
               ? for_each_process(recorder, &recorder->pids, gates_arm)
               : NULL;
}

void sampler_admit(struct recorder *recorder, pid_array *newcomers)
{
    if (samples(recorder))
        error_free(for_each_process(recorder, newcomers, gates_arm));
}

struct error *sampler_launch(struct recorder *recorder)
{
    return samples(recorder) ? error_wrap(gates_launch(&recorder->gates, recorder->attachment.pid),
                                          "the command cannot be sampled, and runs on without")
                             : NULL;
}

static void write_setting(struct recorder *recorder, enum own_event event, uint64_t value)
{
    perf_write_own(&recorder->transcriber.writer, event, recorder->attachment.pid,
                   recorder->transcriber.start, value);
}

static void write_extents(struct recorder *recorder, nanoseconds now)
{
    ARRAY_FOR_EACH(pid, &recorder->transcriber.processes.numbers) {
        uint64_t extent = proc_status_number(proc_live_thread((int32_t)*pid), "VmData");
        if (extent > 0)
            perf_write_own(&recorder->transcriber.writer, OWN_EXTENT, (int32_t)*pid, now, extent);
    }
}

void sampler_start(struct recorder *recorder)
{
    const struct sampling *sampling = &recorder->recording->plan->sampling;
    if (!samples(recorder))
        return;
    if (sampling->interval > 0)
        write_setting(recorder, OWN_INTERVAL, sampling->interval);
    if (sampling->has_sizes) {
        write_setting(recorder, OWN_SMALLEST, sampling->smallest);
        write_setting(recorder, OWN_LARGEST, sampling->largest);
    }
    write_extents(recorder, recorder->transcriber.start);
    recorder->transcriber.execs = &recorder->execs;
    recorder->recording->pause = MAX(recorder->recording->pause, recorder->gates.longest_pause);
    gates_set_open(&recorder->gates, true);
}

/* An exec does away with the gates. */
static void check_exec(struct recorder *recorder, const struct exec *exec)
{
    struct recording *recording = recorder->recording;
    bool is_target = exec->pid == recorder->attachment.pid;
    if (is_target && recording->child && !recorder->saw_launch)
        recorder->saw_launch = true;
    else if (is_target || recording->child || proc_has_memory(exec->pid))
        recorder->lasting_execs++;
    else
        recorder->brief_execs++;
}

static void check_execs(struct recorder *recorder, nanoseconds until)
{
    ARRAY_FOR_EACH(exec, &recorder->execs)
        if (exec->time <= until)
            check_exec(recorder, exec);
    ARRAY_KEEP_IF(exec, &recorder->execs, exec->time > until);
}

static bool is_any_bypassed(const struct recorder *recorder)
{
    ARRAY_FOR_EACH(pid, &recorder->transcriber.processes.numbers)
        if (gates_are_bypassed(&recorder->gates, (int32_t)*pid))
            return true;
    return false;
}

void sampler_check(struct recorder *recorder, nanoseconds now)
{
    if (!samples(recorder))
        return;
    write_extents(recorder, now);
    check_execs(recorder, now - LASTING_PROGRAM);
    if (recorder->saw_bypass || !is_any_bypassed(recorder))
        return;
    recorder->saw_bypass = true;
    write_gap(recorder, GAP_GATE_BYPASSED, now);
    recorder->recording->observer.warned(
        "another tool has set a breakpoint on the allocator, and calls pass the sampler by");
}

bool sampler_lacks_room(const struct recorder *recorder)
{
    return samples(recorder) && memory_room_of(recorder->attachment.pid) <
                                    recorder->transcriber.processes.numbers.count *
                                        gate_data_size(recorder->gates.table_size);
}

void sampler_report(struct recorder *recorder)
{
    struct warnings *warnings = &recorder->recording->warnings;
    nanoseconds end = recorder->transcriber.stop;
    if (!samples(recorder))
        return;
    check_execs(recorder, UINT64_MAX);
    uint64_t execs = recorder->lasting_execs + recorder->brief_execs;
    if (execs > 0)
        warnings_add(warnings,
                     "%s program%s that began by exec %s not sampled; attach to one with --pid",
                     format_count(execs).text, plural(execs), execs == 1 ? "was" : "were");
    recorder->newcomers.has_left_out |= recorder->lasting_execs > 0;
    if (gates_have_flag(&recorder->gates, SETTING_DROPPED)) {
        write_gap(recorder, GAP_SAMPLES_DROPPED, end);
        warnings_add(warnings, "the sampler's table was full, so the figures will be too low");
    }
    if (gates_have_flag(&recorder->gates, SETTING_UNSEEN))
        write_gap(recorder, GAP_UNSEEN_CALLS, end);
}

bool sampler_remove(struct recorder *recorder)
{
    gates_set_open(&recorder->gates, false);
    return gates_remove(&recorder->gates, &recorder->recording->warnings);
}

void sampler_deinit(struct recorder *recorder)
{
    event_array *events = &recorder->probes.events;
    if (events->items != recorder->recording->plan->events.items) {
        events->count = TRAP_COUNT; /* the others are the plan's */
        ARRAY_FREE_EACH(event, events, ARRAY_FREE(&event->sites));
    }
    ARRAY_FREE(&recorder->execs);
    gates_deinit(&recorder->gates);
}
