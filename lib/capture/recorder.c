#include "capture/recorder.h"

#include "base/file.h"
#include "capture/build_id_cache.h"
#include "capture/coverage.h"
#include "capture/perf_command.h"
#include "capture/proc.h"
#include "capture/sink.h"
#include "capture/transcriber.h"

#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <unistd.h>

/* How often the output is flushed, RSS read and the target's life checked. */
#define TICK (50 * MILLISECOND)
#define FLUSH_SIZE MIB

struct recorder {
    struct recording *recording;
    int signals;
    struct probe_group group;
    struct tracepoints tracepoints;
    struct rings rings;
    struct attachment attachment;
    struct transcriber transcriber;
    struct sink sink;
    bool has_sink;
    bool tasks_ended;
};

static int catch_signals(sigset_t *caught)
{
    sigemptyset(caught);
    static const int ending[] = {SIGINT, SIGTERM, SIGQUIT, SIGUSR1, SIGUSR2, SIGALRM, SIGXCPU};
    for (size_t i = 0; i < COUNT_OF(ending); i++)
        sigaddset(caught, ending[i]);
    struct sigaction hangup;
    if (sigaction(SIGHUP, NULL, &hangup) == 0 && hangup.sa_handler != SIG_IGN) /* as under nohup */
        sigaddset(caught, SIGHUP);
    sigprocmask(SIG_BLOCK, caught, NULL);
    /* A failed write must end in cleaning up, not in sudden death. */
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    return signalfd(-1, caught, SFD_CLOEXEC | SFD_NONBLOCK);
}

static bool take_signal(int signals)
{
    struct signalfd_siginfo signal;
    return read(signals, &signal, sizeof signal) > 0;
}

/* Busy threads can fill a ring within one time slice. We work only in proportion to the target's
 * own calls, so this cannot starve it. */
static void set_urgency(bool is_urgent)
{
    struct sched_param priority = {.sched_priority = is_urgent};
    if (sched_setscheduler(0, is_urgent ? SCHED_FIFO : SCHED_OTHER, &priority) != 0 && is_urgent)
        setpriority(PRIO_PROCESS, 0, -20);
}

static struct error *open_rings(struct recorder *recorder)
{
    const struct recording_options *options = &recorder->recording->options;
    uint64_t bulk =
        options->buffer_size
            ?: affordable_ring_size(options->call_graph == CALL_GRAPH_DWARF ? 256 * MIB : 16 * MIB);
    uint64_t sizes[LANE_COUNT] = {
        [LANE_SIDEBAND] = MIB, [LANE_RELEASES] = MIN(bulk, 16 * MIB), [LANE_BULK] = bulk};
    return rings_open(&recorder->rings, sizes);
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
    TRY(open_rings(recorder));
    cache_unreachable_files(recording->target);
    uprobes_sweep();

    AUTO_CLOSE int lock = uprobes_hold_off_sweeps();
    TRY(uprobes_install(recording->plan, &recorder->group));
    TRY(tracepoints_load(&recorder->tracepoints, recording->plan, &recorder->group,
                         recording->options.call_graph, recording->options.stack_size));
    return attachment_open(&recorder->attachment, recording->options.force);
}

static struct error *adapt_to_new_program(void *context)
{
    struct recorder *recorder = context;
    TRY(attachment_note_exec(&recorder->attachment));
    /* That used up the wake-up for the program's mappings. */
    rings_drain(&recorder->rings, time_now(), transcribe, &recorder->transcriber);
    return NULL;
}

static struct error *release_command(struct recorder *recorder)
{
    bool wants_stack_bounds = recorder->attachment.spare_descriptors > 0;
    return child_release(recorder->recording->child,
                         wants_stack_bounds ? adapt_to_new_program : NULL, recorder);
}

static struct error *start(struct recorder *recorder)
{
    struct recording *recording = recorder->recording;
    struct transcriber *transcriber = &recorder->transcriber;
    perf_write_header(&transcriber->writer);
    TRY(sink_open(&recorder->sink, recording->options.output, &transcriber->writer.bytes));
    recorder->has_sink = true;

    /* From here on the kernel reports new mappings, so none can fall between it and /proc. */
    set_urgency(true);
    TRY(attachment_connect(&recorder->attachment, LANE_SIDEBAND));
    if (!recording->child)
        transcribe_existing(transcriber, recorder->attachment.pid);
    TRY(attachment_connect(&recorder->attachment, LANE_RELEASES));
    TRY(attachment_connect(&recorder->attachment, LANE_BULK));
    transcriber->start = time_now();
    recording->observer.started(recorder->attachment.pid, recorder->attachment.pause);
    if (recording->child)
        TRY(release_command(recorder));
    else
        transcribe_rss(transcriber, transcriber->start);
    recording->has_started = true;
    return NULL;
}

static void update_progress(struct recorder *recorder, nanoseconds now)
{
    const struct transcriber *transcriber = &recorder->transcriber;
    uint64_t lost_releases = transcriber->lost[LANE_SIDEBAND] + transcriber->lost[LANE_RELEASES];
    recorder->recording->progress = (struct recording_progress){
        .elapsed = now - transcriber->start,
        .events = transcriber->hits + transcriber->rss_readings,
        .hits = transcriber->hits,
        .lost = lost_releases + transcriber->lost[LANE_BULK],
        .lost_releases = lost_releases,
    };
}

static void tick(struct recorder *recorder, nanoseconds now)
{
    struct recording *recording = recorder->recording;
    transcribe_rss(&recorder->transcriber, now);
    perf_write_round(&recorder->transcriber.writer);
    sink_submit(&recorder->sink, &recorder->transcriber.writer.bytes);
    update_progress(recorder, now);
    recording->observer.progressed(&recording->progress);
    if (recording->child)
        child_has_ended(recording->child);
    recorder->tasks_ended = !attachment_is_alive(&recorder->attachment);
}

static void wait_for_work(const struct recorder *recorder, struct pollfd *watched, bool for_rings,
                          nanoseconds until)
{
    nanoseconds now = time_now();
    struct timespec timeout = {.tv_nsec = until > now ? (long)(until - now) : 0};
    ppoll(watched, for_rings ? 1 + recorder->rings.list.count : 1, &timeout, NULL);
}

/* Returns the time at which recording stops. */
static nanoseconds run(struct recorder *recorder)
{
    struct transcriber *transcriber = &recorder->transcriber;
    AUTO_FREE struct pollfd *watched = must_alloc(1 + recorder->rings.list.count, sizeof *watched);
    watched[0] = (struct pollfd){.fd = recorder->signals, .events = POLLIN};
    for (size_t i = 0; i < recorder->rings.list.count; i++)
        watched[i + 1] =
            (struct pollfd){.fd = recorder->rings.list.items[i].descriptor, .events = POLLIN};

    nanoseconds duration = recorder->recording->options.duration;
    nanoseconds deadline = duration ? saturating_add(transcriber->start, duration) : UINT64_MAX;
    for (nanoseconds next_tick = transcriber->start + TICK;;) {
        /* While the output is behind, the rings overflow, and the kernel counts what is lost. */
        enum sink_state state = sink_state(&recorder->sink);
        wait_for_work(recorder, watched, state == SINK_READY, MIN(next_tick, deadline));
        nanoseconds now = time_now();
        if (now >= deadline || watched[0].revents || state == SINK_FAILED || recorder->tasks_ended)
            return MIN(now, deadline);
        if (state == SINK_BEHIND) {
            next_tick = now + TICK;
            recorder->tasks_ended = !attachment_is_alive(&recorder->attachment);
            continue;
        }

        rings_drain(&recorder->rings, now, transcribe, transcriber);
        if (now >= next_tick) {
            tick(recorder, now);
            next_tick = now + TICK;
        } else if (transcriber->writer.bytes.count >= FLUSH_SIZE) {
            sink_submit(&recorder->sink, &transcriber->writer.bytes);
        }
    }
}

/* A loss at the very end has no later record to report it. */
static void collect_last_losses(struct recorder *recorder)
{
    struct transcriber *transcriber = &recorder->transcriber;
    uint64_t lost[LANE_COUNT] = {0};
    if (!attachment_count_losses(&recorder->attachment, lost)) {
        rings_flush_losses(&recorder->rings);
        rings_drain(&recorder->rings, UINT64_MAX, transcribe, transcriber);
        return;
    }
    for (enum lane lane = 0; lane < LANE_COUNT; lane++) {
        uint64_t reported = transcriber->lost[lane] - transcriber->dropped[lane];
        if (lost[lane] > reported)
            transcribe_loss(transcriber, lane, transcriber->stop, lost[lane] - reported);
    }
}

static void stop(struct recorder *recorder, nanoseconds time)
{
    struct transcriber *transcriber = &recorder->transcriber;
    transcriber->stop = time;
    attachment_disable(&recorder->attachment);
    rings_drain(&recorder->rings, UINT64_MAX, transcribe, transcriber);
    collect_last_losses(recorder);
    transcribe_rss(transcriber, time);
    sink_submit(&recorder->sink, &transcriber->writer.bytes);
    update_progress(recorder, time);
    if (recorder->attachment.ran_out_of_descriptors || descriptors_are_running_out())
        warnings_add(&recorder->recording->warnings,
                     "perf-leak ran out of file descriptors, so stacks may be cut short and "
                     "readings of RSS missing; raise `ulimit -n`");
}

static struct error *attach_and_run(struct recorder *recorder)
{
    TRY(attach(recorder));
    if (take_signal(recorder->signals))
        return error_new("interrupted before recording began");
    TRY(start(recorder));
    stop(recorder, run(recorder));
    return NULL;
}

static void write_gap(struct recorder *recorder, enum gap gap)
{
    struct transcriber *transcriber = &recorder->transcriber;
    int32_t pid = recorder->attachment.pid;
    perf_write_gap(&transcriber->writer, (struct stamp){pid, pid, transcriber->stop, 0}, gap);
    sink_submit(&recorder->sink, &transcriber->writer.bytes);
    recorder->recording->progress.events++;
}

/* What we know we missed goes into the trace too, or its report would look clean. */
static void report_gaps(struct recorder *recorder)
{
    struct recording *recording = recorder->recording;
    int32_t pid = recorder->attachment.pid;
    if (warn_of_unprobed_allocators(recording->target, recording->plan,
                                    &recorder->transcriber.modules, &recording->warnings))
        write_gap(recorder, GAP_UNPROBED_ALLOCATOR);
    if (recorder->attachment.unheld_because) {
        warnings_add(&recording->warnings,
                     "the target could not be held still (%s); a thread born during the attach may "
                     "be untraced, and what it frees would show as leaked",
                     recorder->attachment.unheld_because);
        write_gap(recorder, GAP_THREADS_NOT_HELD);
    }
    if (recorder->tasks_ended && proc_rss(pid) > 0) {
        warnings_add(&recording->warnings,
                     "the kernel ended the tracing of process %d, as it does at the exec of a "
                     "setuid program; attach again with --pid",
                     pid);
        write_gap(recorder, GAP_TRACING_ENDED);
    }
}

static struct error *detach(struct recorder *recorder)
{
    set_urgency(false);
    attachment_close(&recorder->attachment);
    rings_close(&recorder->rings);
    return recorder->group.name[0] ? uprobes_remove(&recorder->group) : NULL;
}

/* A reader of the stream looks for names as soon as it ends, so the cache is filled first. */
static struct error *finish_output(struct recorder *recorder)
{
    struct recording *recording = recorder->recording;
    if (!recorder->has_sink)
        return NULL;
    transcriber_cache_modules(&recorder->transcriber, &recording->warnings);
    if (recording->has_started)
        report_gaps(recorder);
    struct error *error = sink_close(&recorder->sink);
    recording->progress.bytes_written = recorder->sink.written;
    return error;
}

struct error *record(struct recording *recording)
{
    sigset_t caught;
    AUTO_CLOSE int signals = catch_signals(&caught);
    struct recorder recorder = {.recording = recording, .signals = signals};
    recorder.attachment = (struct attachment){
        .pid = recording->child ? recording->child->pid : recording->target->pid,
        .tracepoints = &recorder.tracepoints,
        .rings = &recorder.rings,
        .awaits_exec = recording->child != NULL,
    };
    transcriber_init(&recorder.transcriber, &recorder.attachment);

    struct error *error = attach_and_run(&recorder);
    error = error_first(error, detach(&recorder));
    /* The target is free now. Another signal may end a wait for a reader that has stalled. */
    while (take_signal(signals))
        continue;
    sigprocmask(SIG_UNBLOCK, &caught, NULL);
    error = error_first(error, finish_output(&recorder));

    transcriber_deinit(&recorder.transcriber);
    tracepoints_deinit(&recorder.tracepoints);
    return error;
}
