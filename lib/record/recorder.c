#include "record/recorder.h"

#include "base/io/clock.h"
#include "base/io/file.h"
#include "base/io/room.h"
#include "process/hold/hold.h"
#include "record/budget.h"
#include "record/finishing.h"
#include "record/joining.h"
#include "record/output/build_id_cache.h"
#include "record/output/rss.h"
#include "record/perf/spillers.h"
#include "record/sampling/leftovers.h"
#include "record/sampling/sampler.h"

#include <errno.h>
#include <poll.h>
#include <sched.h>
#include <sys/resource.h>
#include <sys/sysinfo.h>
#include <unistd.h>

/* How often the output is flushed, RSS read and the target's life checked. */
#define TICK (50 * MILLISECOND)
#define CAPTURE_POLL (5 * MILLISECOND)
#define DEBUGGER_POLL (200 * MILLISECOND)
#define NEWCOMER_POLL (200 * MILLISECOND)
#define COST_PERIOD (700 * MILLISECOND) /* CPU times are counted in ticks of 10 ms */
#define LARGEST_BATCH MIB

/* Busy threads can fill a ring within one time slice. We work only in proportion to the target's
 * own calls, so this cannot starve it. */
static void set_urgency(const struct recorder *recorder, bool is_urgent)
{
    struct sched_param priority = {.sched_priority = is_urgent};
    if (sched_setscheduler(0, is_urgent ? SCHED_FIFO : SCHED_OTHER, &priority) != 0 || !is_urgent)
        setpriority(PRIO_PROCESS, 0, is_urgent ? -20 : recorder->usual_niceness);
}

static struct error *open_rings(struct recorder *recorder)
{
    const struct recording_options *options = &recorder->recording->options;
    struct ring_needs needs = {options->call_graph == CALL_GRAPH_DWARF ? options->stack_size : 0,
                               options->buffer_size, (uint64_t)get_nprocs(),
                               spillers_can_preempt()};
    struct budget budget;
    TRY(budget_divide(MIN(memory_allowance(), options->most_memory ?: UINT64_MAX), needs, &budget));
    /* One batch is being filled, and one more may be submitted to a backlog that is full. */
    recorder->batch_size = MIN(budget.backlog / 8, LARGEST_BATCH);
    recorder->backlog = budget.backlog - 2 * recorder->batch_size;
    struct buffer_shape shapes[LANE_COUNT];
    for (enum lane lane = 0; lane < LANE_COUNT; lane++)
        shapes[lane] = budget_shape(&budget, needs, lane);
    return rings_open(&recorder->rings, shapes);
}

/* Files that cannot be found by their path are cached first, in case we are killed. */
static void cache_unreachable_files(const struct target *target)
{
    ARRAY_FOR_EACH(binary, &target->binaries)
        if (!same_file((*binary)->descriptor, (*binary)->path))
            error_free(cache_by_build_id((*binary)->descriptor, (*binary)->path));
}

static struct error *attach(struct recorder *recorder)
{
    struct recording *recording = recorder->recording;
    TRY(group_for_plan(recording->plan, GROUP_RECORDING, &recorder->group));
    TRY(check_room_in_targets(&recorder->pids, &recorder->room_in_targets));
    TRY(open_rings(recorder));
    if (recording->options.output)
        cache_unreachable_files(recording->target);
    TRY(clear_leftovers(&recorder->pids, &recording->warnings));
    TRY(sampler_prepare(recorder));

    AUTO_CLOSE int lock = uprobes_hold_off_sweeps();
    const struct plan *probes = &recorder->probes;
    TRY(uprobes_install(probes, &recorder->group));
    TRY(channels_load(&recorder->channels, probes, &recorder->group, recording->options.call_graph,
                      recording->options.stack_size));
    tracepoints_init(&recorder->tracepoints, probes, &recorder->group, &recorder->channels);
    TRY(sampler_arm(recorder));
    TRY(attachment_add(&recorder->attachment, &recorder->pids));
    recording->pause = recorder->attachment.pause;
    return recorder->attachment.events.list.count > 0
               ? NULL
               : error_new("process %d has exited", recorder->attachment.pid);
}

static struct error *adapt_to_new_program(void *context)
{
    struct recorder *recorder = context;
    TRY(attachment_note_exec(&recorder->attachment));
    TRY(sampler_launch(recorder));
    /* That used up the wake-up for the program's mappings. */
    drain(recorder, time_now());
    return NULL;
}

static struct error *open_output(struct recorder *recorder)
{
    const struct recording *recording = recorder->recording;
    struct sink_tap tap = {0};
    if (recording->options.scans) {
        TRY(closing_scan_start(&recorder->scan, recorder->attachment.pid,
                               recording->plan->allocator, recording->options.snapshot,
                               recording->options.wants_contents));
        recorder->has_scan = true;
        tap = (struct sink_tap){traced_blocks_feed, &recorder->scan.blocks};
    }
    perf_write_header(&recorder->transcriber.writer);
    const int *copy = recording->options.copy;
    TRY(sink_open(&recorder->sink, recording->options.output ?: "/dev/null", recorder->backlog, tap,
                  copy ? *copy : -1, &recorder->transcriber.writer.bytes));
    recorder->has_sink = true;
    return NULL;
}

static struct error *release_child(struct recorder *recorder)
{
    struct child *child = recorder->recording->child;
    bool has_gates = recorder->gates.list.count > 0;
    bool wants_visit = has_gates || recorder->attachment.spare_descriptors > 0;
    struct error *(*at_exec)(void *) = wants_visit ? adapt_to_new_program : NULL;
    TRY(recorder->has_scan
            ? exit_watch_release(&recorder->scan.images.exit_watch, child, at_exec, recorder)
            : child_release(child, at_exec, recorder));
    return has_gates && !recorder->gates.has_armed
               ? error_new("the command cannot be sampled without ptrace, and runs on without")
               : NULL;
}

static struct error *start(struct recorder *recorder)
{
    struct recording *recording = recorder->recording;
    struct transcriber *transcriber = &recorder->transcriber;
    CLEANUP(restore_signal_mask)
    sigset_t mask = defer_suspension(); /* for the threads that it starts */
    TRY(open_output(recorder));

    set_urgency(recorder, true);
    TRY(connect_processes(recorder, &recorder->pids));
    if (!recording->child)
        TRY(recording_file_publish(&recorder->sink.file, !recording->options.is_retake));
    transcriber->start = time_now();
    sampler_start(recorder);
    if (recording->plan->misses_allocator)
        write_gap(recorder, GAP_UNPROBED_ALLOCATOR, transcriber->start);
    report_first_gaps(recorder, &recorder->pids, transcriber->start);
    recording->observer.started(recording);
    if (recording->child) {
        TRY(release_child(recorder));
        TRY(recording_file_publish(&recorder->sink.file, !recording->options.is_retake));
    } else {
        write_rss_readings(&transcriber->writer, &transcriber->processes, transcriber->start);
    }
    read_cpu_times(&recorder->last_cost, &transcriber->processes);
    recording->has_started = true;
    return NULL;
}

static void update_cost(struct recorder *recorder)
{
    struct recording_progress *progress = &recorder->recording->progress;
    const struct transcriber *transcriber = &recorder->transcriber;
    struct cost_reading reading = {.hits = progress->hits + progress->lost,
                                   .copied_events =
                                       transcriber->births * recorder->attachment.most_events,
                                   .usual_call = transcriber->gauge.usual_call};
    read_cpu_times(&reading, &transcriber->processes);
    progress->cost = cost_between(&recorder->last_cost, &reading);
    recorder->last_cost = reading;
}

static void tick(struct recorder *recorder, nanoseconds now, bool is_drained)
{
    struct recording *recording = recorder->recording;
    /* A reading that overtook the records in the rings would come out of order. */
    if (is_drained) {
        write_rss_readings(&recorder->transcriber.writer, &recorder->transcriber.processes, now);
        perf_write_round(&recorder->transcriber.writer);
        sink_submit(&recorder->sink, &recorder->transcriber.writer.bytes);
    }
    update_progress(recorder, now);
    if (now >= recorder->last_cost.time + COST_PERIOD)
        update_cost(recorder);
    recording->observer.progressed(recording);
    recorder->tasks_ended = !event_set_is_alive(&recorder->attachment.events);
    if (!recorder->lacks_memory && (memory_is_short() || sampler_lacks_room(recorder))) {
        recorder->lacks_memory = true;
        warnings_add(&recording->warnings,
                     "the recording was ended after %s, before the memory of the machine or of a "
                     "control group ran out; raise the limit, or run perf-leak outside that group",
                     format_duration(recording->progress.elapsed).text);
    }
}

static void wait_for_work(const struct recorder *recorder, struct pollfd *watched, bool for_rings,
                          nanoseconds until)
{
    nanoseconds now = time_now();
    struct timespec timeout = {.tv_nsec = until > now ? (long)(until - now) : 0};
    ppoll(watched, for_rings ? 1 + recorder->rings.list.count : 1, &timeout, NULL);
}

/* The ring of Python's frames wakes nobody. */
static nanoseconds next_look_at_rings(const struct recorder *recorder, nanoseconds next_tick)
{
    return recorder->transcriber.python.capturer.layout ? MIN(next_tick, time_now() + CAPTURE_POLL)
                                                        : next_tick;
}

/* With a great many processes, looking at them must not take up our time. */
static nanoseconds next_look(nanoseconds period, nanoseconds began)
{
    return began + MAX(period, 20 * (time_now() - began));
}

/* Goes on until `ending` is readable, or at most until the clock shows `deadline`. Returns the real
 * time then. */
static nanoseconds run(struct recorder *recorder, int ending, nanoseconds deadline)
{
    struct transcriber *transcriber = &recorder->transcriber;
    AUTO_FREE struct pollfd *watched = must_alloc(1 + recorder->rings.list.count, sizeof *watched);
    watched[0] = (struct pollfd){.fd = ending, .events = POLLIN};
    for (size_t i = 0; i < recorder->rings.list.count; i++)
        watched[i + 1] =
            (struct pollfd){.fd = recorder->rings.list.items[i].wake, .events = POLLIN};

    nanoseconds since = MAX(transcriber->start, recorder->drained_until);
    nanoseconds next_check = since + DEBUGGER_POLL;
    const bool is_closing = ending != recorder->recording->stop;
    nanoseconds next_listing = is_closing ? UINT64_MAX : since;
    for (nanoseconds next_tick = since + TICK;;) {
        /* While the output is behind, the rings overflow, and the kernel counts what is lost. */
        enum sink_state state = sink_state(&recorder->sink);
        wait_for_work(recorder, watched, state == SINK_READY,
                      MIN(next_look_at_rings(recorder, next_tick), deadline));
        nanoseconds now = time_now();
        if (clock_at(now) >= deadline || watched[0].revents || state == SINK_FAILED ||
            recorder->tasks_ended || (recorder->lacks_memory && !is_closing))
            return MIN(now, deadline);

        bool is_drained = drain(recorder, now);
        recorder->drained_until = now;
        recorder->recording->output_fell_behind |= !is_drained;
        if (transcriber->saw_leader_exit)
            look_for_end(recorder);
        if (now >= next_tick) {
            tick(recorder, now, is_drained);
            next_tick = now + TICK;
        }
        if (now >= next_check) {
            check_for_debuggers(recorder);
            if (is_drained)
                sampler_check(recorder, now);
            next_check = next_look(DEBUGGER_POLL, now);
        }
        if (now >= next_listing && is_drained) {
            adopt_newcomers(recorder);
            next_listing = next_look(NEWCOMER_POLL, now);
        }
    }
}

static void stop(struct recorder *recorder, nanoseconds time)
{
    struct transcriber *transcriber = &recorder->transcriber;
    transcriber->stop = time;
    event_set_disable(&recorder->attachment.events);
    drain(recorder, UINT64_MAX);
    write_rss_readings(&transcriber->writer, &transcriber->processes, time);
    sampler_check(recorder, time);
    if (transcriber->saw_leader_exit || recorder->tasks_ended)
        look_for_end(recorder);
    if (recorder->attachment.anchors.ran_out_of_descriptors || descriptors_are_running_out())
        warnings_add(&recorder->recording->warnings,
                     "perf-leak ran out of file descriptors, so stacks may be cut short and "
                     "readings of RSS missing; raise `ulimit -n`");
    check_for_debuggers(recorder);
}

/* The trace ends at the instant when the last process is held, so that pause is not in it. */
static void stop_with_images(struct recorder *recorder)
{
    CLEANUP(restore_signal_mask) sigset_t mask = defer_suspension();
    struct closing_images *images = &recorder->scan.images;
    closing_images_begin(images, &recorder->transcriber.processes,
                         is_readable_now(recorder->recording->stop));
    run(recorder, images->may_end, UINT64_MAX);
    /* Even if the output has failed: what is copied after the probes are off cannot be trusted. */
    TEMP_FAILURE_RETRY(poll(&(struct pollfd){.fd = images->may_end, .events = POLLIN}, 1, -1));
    stop(recorder, MAX(images->last_instant, recorder->drained_until));
    closing_images_wait(images);
}

static struct error *attach_and_run(struct recorder *recorder)
{
    const struct recording *recording = recorder->recording;
    if (recording->options.scans && !recording->plan->traces_heap)
        return error_new("--scan tests the heap's blocks, and these probes do not trace the heap");
    TRY(attach(recorder));
    if (is_readable_now(recording->stop))
        return error_new("interrupted before recording began");
    TRY(start(recorder));
    nanoseconds duration = recording->options.duration ?: UINT64_MAX;
    nanoseconds end = run(recorder, recording->stop,
                          saturating_add(clock_at(recorder->transcriber.start), duration));
    if (recorder->has_scan && !recorder->tasks_ended && sink_state(&recorder->sink) != SINK_FAILED)
        stop_with_images(recorder);
    else
        stop(recorder, end);
    return NULL;
}

static struct error *detach(struct recorder *recorder)
{
    set_urgency(recorder, false);
    if (recorder->has_scan)
        closing_images_wait(&recorder->scan.images);
    bool is_restored = sampler_remove(recorder);
    python_frames_let_go(&recorder->transcriber.python);
    attachment_let_go(&recorder->attachment);
    struct error *error =
        recorder->group.name[0] && is_restored ? uprobes_remove(recorder->group.name) : NULL;
    if (!error || error->code != EBUSY || !recorder->debuggers.had_keeper)
        return error;
    error_free(error);
    return NULL;
}

struct error *record(struct recording *recording)
{
    struct recorder recorder = {recording, *recording->plan,
                                .usual_niceness = getpriority(PRIO_PROCESS, 0)};
    list_processes(&recorder);
    recorder.attachment = (struct attachment){
        .pid = recorder.pids.items[0],
        .awaits_exec = recording->child != NULL,
        .longest_pause = recording->options.longest_pause,
        .events = {.channels = &recorder.channels, .rings = &recorder.rings},
    };
    recorder.debuggers.group = recorder.group.name;
    recorder.debuggers.has_patches = sampling_is_on(&recording->plan->sampling);
    target_end_init(&recorder.end, recorder.attachment.pid);
    transcriber_init(&recorder.transcriber, &recorder.attachment, &recorder.tracepoints,
                     &recording->warnings);
    recorder.transcriber.python.is_sampled = recorder.debuggers.has_patches;
    if (!recording->child && service_may_grow(recording->service))
        recorder.transcriber.newcomers = &recorder.newcomers;

    struct error *error = attach_and_run(&recorder);
    error = error_first(error, detach(&recorder));
    recording->observer.detached(recording);
    error = error_first(error, finish_output(&recorder));

    if (recorder.has_scan)
        closing_scan_deinit(&recorder.scan);
    event_set_deinit(&recorder.attachment.events);
    newcomers_deinit(&recorder.newcomers);
    ARRAY_FREE(&recorder.pids);
    debuggers_deinit(&recorder.debuggers);
    target_end_deinit(&recorder.end);
    transcriber_deinit(&recorder.transcriber);
    tracepoints_deinit(&recorder.tracepoints);
    ARRAY_FREE(&recorder.channels);
    sampler_deinit(&recorder);
    return error;
}
