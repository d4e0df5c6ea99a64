#include "hunt/hunt.h"

#include "account/closing.h"
#include "base/io/clock.h"
#include "base/io/file.h"
#include "findings/overview/survey.h"
#include "gate/mapping.h"
#include "hunt/origin.h"
#include "process/hold/hold.h"
#include "scan/snapshots/encoding.h"

#include <poll.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <unistd.h>

#define LOOKING_PERIOD (250 * MILLISECOND)
#define LOOKING_SHARE                                                          \
    4 /* gathering the findings takes one part in so many of the time, at most \
       */
#define COSTLY_TRACE (1500 * MILLISECOND)
#define LEAST_UNTRACED_TIME SECOND
#define BRIEF_COST 1.0 /* in seconds of CPU */
#define BRIEF_MEMORY (96 * MIB)
#define STILL_AT_WORK_SHARE 0.5 /* of its pace while traced */

static void enter_phase(struct hunt *hunt, enum hunt_phase phase)
{
    hunt->phase = phase;
    hunt->observer.progressed(hunt);
}

static bool has_survivor(const struct hunt_scans *scans)
{
    ARRAY_FOR_EACH(scan, &scans->seen.scans)
        if (proc_has_memory(scan->result.pid))
            return true;
    return false;
}

/* Returns false if it was cut short. */
static bool wait_until(struct hunt *hunt, nanoseconds since_start)
{
    const nanoseconds end = saturating_add(hunt->scans.start, since_start);
    for (nanoseconds now; (now = clock_now()) < end;) {
        enter_phase(hunt, HUNT_WAITING);
        int timeout = (int)(MIN(end - now, LOOKING_PERIOD) / MILLISECOND) + 1;
        if (poll(&(struct pollfd){hunt->interruption, POLLIN, 0}, 1, timeout) > 0 ||
            !has_survivor(&hunt->scans))
            return false;
    }
    return true;
}

static bool wait_and_scan(struct hunt *hunt, nanoseconds since_start)
{
    bool has_waited = wait_until(hunt, since_start);
    enter_phase(hunt, HUNT_SCANNING);
    hunt_scans_take_later(&hunt->scans);
    return has_waited;
}

static bool goes_on_losing(const struct hunt_scans *scans)
{
    CLEANUP(scan_change_deinit) struct scan_change change;
    scan_change_init(&change, &scans->seen.scans, 0, &(struct number_set){0});
    return change_shows_losses(&change);
}

static void only_scan(struct hunt *hunt)
{
    if (!hunt_can_do_without_trace(hunt) || is_readable_now(hunt->interruption))
        return;
    if (wait_and_scan(hunt, hunt->options.duration ?: SHORTEST_HUNT) && !hunt->options.duration &&
        !goes_on_losing(&hunt->scans))
        wait_and_scan(hunt, USUAL_HUNT);
}

static struct cost_reading read_scanned_processes(const struct hunt_scans *scans)
{
    CLEANUP(number_set_deinit) struct number_set pids = {0};
    ARRAY_FOR_EACH(scan, &scans->seen.scans)
        number_set_intern(&pids, (uint64_t)scan->result.pid);
    struct cost_reading reading = {0};
    read_cpu_times(&reading, &pids);
    return reading;
}

/* The scans must see the target at its own pace, even if the duration is over. A leak stops when
 * the load does, and must not be acquitted for that. */
static void lean_on_scans(struct hunt *hunt)
{
    struct cost_reading before = read_scanned_processes(&hunt->scans);
    const nanoseconds earliest = clock_now() - hunt->scans.start + LEAST_UNTRACED_TIME;
    wait_and_scan(hunt, MAX(hunt->options.duration ?: USUAL_HUNT, earliest));
    struct cost_reading after = read_scanned_processes(&hunt->scans);
    const struct cost since = cost_between(&before, &after);
    if (since.own_cpus * since.crowding >= STILL_AT_WORK_SHARE * hunt->own_cpus)
        return;
    hunt_scans_drop_later(&hunt->scans);
    warnings_add(&hunt->recording.warnings,
                 "the target's work died down after the tracing, so only the trace can be judged");
}

/* A command is the user's own experiment, and is traced whatever that costs it. Without scans to
 * lean on, a duration that the user gave can only be spent tracing. */
static bool may_cut_tracing_short(const struct hunt *hunt)
{
    return !hunt->recording.child && !hunt->options.ignores_cost &&
           (hunt->recording.options.scans || hunt->options.duration == 0);
}

/* The duration may be over before tracing would be cut short. Lost blocks are an answer already,
 * unless they may be suppressed. */
static bool needs_later_scans(const struct hunt *hunt)
{
    const bool was_costly =
        hunt->cost.cut_tracing_short ||
        (cost_is_high(hunt->recording.progress.cost) && may_cut_tracing_short(hunt));
    if (!was_costly || hunt->options.is_brief || is_readable_now(hunt->interruption))
        return false;
    return hunt->options.duration || hunt->options.suppressions ||
           hunt->recording.scan.lost_blocks < FEW_SURVIVORS;
}

static void add_own_scans(struct recording *recording, byte_array *encoded)
{
    struct hunt *hunt = (struct hunt *)recording;
    if (hunt->second_pass.longest)
        hunt_scans_take_later(&hunt->scans);
    else if (needs_later_scans(hunt))
        lean_on_scans(hunt);
    enter_phase(hunt, HUNT_CONCLUDING);
    hunt_scans_take_readings(&hunt->scans, hunt->trace_end);
    find_objects_origin(&hunt->scans, encoded, &recording->warnings);
    encode_observation(&hunt->scans.seen, encoded);
}

static void note_start(struct recording *recording)
{
    enter_phase((struct hunt *)recording, HUNT_TRACING);
}

static void note_detach(struct recording *recording)
{
    ((struct hunt *)recording)->trace_end = clock_now();
    enter_phase((struct hunt *)recording, HUNT_CONCLUDING);
}

static void watch_cost(struct recording *recording)
{
    struct hunt *hunt = (struct hunt *)recording;
    const struct recording_progress *progress = &recording->progress;
    hunt->taken_seconds +=
        progress->cost.cpus *
        to_seconds(progress->elapsed - MIN(progress->elapsed, hunt->taken_until));
    hunt->taken_until = progress->elapsed;
    if (hunt->options.is_brief &&
        (cost_is_high(progress->cost) || hunt->taken_seconds > BRIEF_COST))
        eventfd_write(hunt->enough, 1);
    if (!hunt->cost.cut_tracing_short && cost_is_high(progress->cost)) {
        hunt->cost.slowdown = progress->cost.slowdown;
        hunt->cost.is_of_births = progress->cost.is_of_births;
        hunt->own_cpus = progress->cost.own_cpus;
        hunt->cost.cut_tracing_short =
            progress->elapsed >= COSTLY_TRACE && may_cut_tracing_short(hunt);
        if (hunt->cost.cut_tracing_short)
            eventfd_write(hunt->enough, 1);
    }
    hunt->observer.progressed(hunt);
}

/* On the replay's thread. */
static void look_at_findings(void *context, struct replay *replay)
{
    struct hunt *hunt = context;
    nanoseconds start = time_now();
    bool may_stop = hunt->options.duration == 0 && !hunt->recording.child;
    bool is_idle = replay->resources.count == 0;
    if (is_idle && may_stop && replay->now >= USUAL_HUNT)
        eventfd_write(hunt->enough, 1);
    if (is_idle || start < hunt->next_look || !(may_stop || hunt->observer.found) ||
        is_readable_now(hunt->recording.stop))
        return;
    replay->chosen = replay->heap ?: replay->resources.items[0];
    AUTO_FREE struct readings readings = meter_copy(&hunt->scans.meter, UINT64_MAX);
    CLEANUP(findings_deinit) struct findings findings;
    findings_survey(&findings, replay,
                    &(struct findings_options){.suppressions = hunt->options.suppressions,
                                               .is_brief = true,
                                               .readings = &readings});
    replay->chosen = NULL;
    if (hunt->observer.found)
        hunt->observer.found(&findings);
    hunt->next_look = start + MAX(LOOKING_PERIOD, LOOKING_SHARE * (time_now() - start));
    if (may_stop && (hunt->second_pass.longest ? has_caught_block(hunt->second_pass, &findings)
                                               : answer_is_firm(&hunt->tests, &findings)))
        eventfd_write(hunt->enough, 1);
}

static int readable_with_either(int one, int other)
{
    int either = epoll_create1(EPOLL_CLOEXEC);
    epoll_ctl(either, EPOLL_CTL_ADD, one, &(struct epoll_event){.events = EPOLLIN});
    epoll_ctl(either, EPOLL_CTL_ADD, other, &(struct epoll_event){.events = EPOLLIN});
    return either;
}

static void give_back_samples(struct hunt *hunt)
{
    ARRAY_FOR_EACH(scan, &hunt->piped->replay.observation.scans)
        ARRAY_FOR_EACH(sample, &hunt->recording.scan.samples)
            if (is_closing_scan(scan) && scan->result.pid == sample->pid &&
                sample->group < scan->result.groups.count)
                scan->result.groups.items[sample->group].sample = sample->text;
}

static struct error *trace(struct hunt *hunt, struct piped_replay *pass)
{
    struct recording *recording = &hunt->recording;
    const struct hunt_options *options = &hunt->options;
    /* The replay's thread may be holding the target at any moment. */
    CLEANUP(restore_signal_mask) sigset_t mask = defer_suspension();
    AUTO_CLOSE int enough = hunt->enough = eventfd(0, EFD_CLOEXEC);
    AUTO_CLOSE int stop = recording->stop = readable_with_either(enough, hunt->interruption);
    if (enough < 0 || stop < 0)
        return error_from_errno("cannot wait for signals");
    TRY(piped_replay_start(pass, &(struct replay_options){.takes_any_resource = true,
                                                          .live = {look_at_findings, hunt}}));
    recording->options = (struct recording_options){
        .output = options->keep,
        .is_retake = hunt->piped != NULL,
        .copy = &pass->ends[1],
        .duration = hunt->second_pass.longest ?: options->duration ?: LONGEST_HUNT,
        .stack_size = DEFAULT_STACK_SIZE,
        .longest_pause = options->snapshot.max_pause,
        .most_memory = options->is_brief ? BRIEF_MEMORY : 0,
        .scans = recording->plan->traces_heap,
        .snapshot = options->snapshot,
        .wants_contents = options->wants_contents,
    };
    recording->observer = (struct recording_observer){note_start, watch_cost, hunt->observer.warned,
                                                      note_detach, add_own_scans};
    struct error *error = record(recording);
    struct error *refusal = piped_replay_finish(pass);
    if (!recording->has_started) {
        error_free(refusal);
        return error;
    }
    hunt->refusal = refusal;
    hunt->piped = pass;
    give_back_samples(hunt);
    return error;
}

/* The second trace takes the place of the first, unless it cannot begin. */
static void trace_again_if_missed(struct hunt *hunt)
{
    struct recording *recording = &hunt->recording;
    if (!hunt->cost.cut_tracing_short || hunt->options.duration || hunt->refusal ||
        hunt->scans.seen.origin.type || is_readable_now(hunt->interruption))
        return;
    CLEANUP(findings_deinit) struct findings findings;
    findings_survey(
        &findings, &hunt->piped->replay,
        &(struct findings_options){.suppressions = hunt->options.suppressions, .is_brief = true});
    hunt->second_pass = plan_second_pass(&findings);
    if (hunt->second_pass.longest == 0)
        return;
    scan_outcome_deinit(&recording->scan);
    *recording = (struct recording){recording->target, recording->plan,
                                    .service = recording->service, .warnings = recording->warnings};
    struct error *error = trace(hunt, &hunt->passes[1]);
    if (error)
        warnings_add(&recording->warnings, "the second trace failed: %s", error->message);
    error_free(error);
}

bool hunt_can_do_without_trace(const struct hunt *hunt)
{
    bool has_any = false;
    bool is_forbidden = false;
    ARRAY_FOR_EACH(scan, &hunt->scans.seen.scans) {
        if (!scan->failure && !scan->result.is_traced_only)
            return true;
        has_any |= !scan->failure;
        is_forbidden |= scan->failure && geteuid() != 0;
    }
    return has_any && !is_forbidden;
}

static void start_watching(struct hunt *hunt)
{
    const struct recording *recording = &hunt->recording;
    const struct plan *plan = recording->plan;
    const struct hunt_options *options = &hunt->options;
    if (recording->child) {
        hunt->command.takes_tree = true;
        ARRAY_PUSH(&hunt->command.pids, recording->child->pid);
        error_free(service_open(&hunt->command));
    }
    const bool may_walk = !plan || plan->may_walk_heap;
    hunt->scans = (struct hunt_scans){
        {recording->child ? &hunt->command : recording->service, options->limit,
         .own_memory = plan && sampling_is_on(&plan->sampling) ? gates_own_memory : NULL},
        options->snapshot,
        may_walk,
        may_walk ? NULL : plan->allocator,
        options->wants_contents,
        .stop = hunt->interruption,
        .suspect = options->suspect};
    hunt->tests.scans = &hunt->scans;
    if (plan && !plan->traces_heap)
        return;
    meter_start(&hunt->scans.meter);
    if (!recording->child) {
        enter_phase(hunt, HUNT_SCANNING);
        hunt_scans_take_first(&hunt->scans);
    }
}

void hunt_run(struct hunt *hunt)
{
    hunt->start = clock_now();
    start_watching(hunt);
    if (hunt->recording.plan)
        hunt->tracing_failure = trace(hunt, &hunt->passes[0]);
    if (hunt->piped && !hunt->tracing_failure)
        trace_again_if_missed(hunt);
    if (!hunt->piped && !hunt->options.is_brief) {
        only_scan(hunt);
        hunt_scans_take_readings(&hunt->scans, clock_now());
    }
    meter_deinit(&hunt->scans.meter);
}

void hunt_deinit(struct hunt *hunt)
{
    for (size_t i = 0; i < COUNT_OF(hunt->passes); i++)
        replay_deinit(&hunt->passes[i].replay);
    error_free(hunt->refusal);
    error_free(hunt->tracing_failure);
    hunt_scans_deinit(&hunt->scans);
    service_deinit(&hunt->command);
    scan_outcome_deinit(&hunt->recording.scan);
    warnings_deinit(&hunt->recording.warnings);
}
