#include "record/perf/attachment.h"

#include "process/hold/hold.h"
#include "record/perf/short_snapshots.h"

#include <unistd.h>

#define TIMEOUT (3 * SECOND)
#define TOO_LONG "that would take longer than --max-pause allows"

/* One process, while its events are being opened. */
struct opening {
    struct attachment *attachment;
    int32_t pid;
    struct number_set family; /* its threads and children, as far as they were seen */
    size_t first, end;        /* of its events */
    size_t short_descriptors;
    bool is_quick; /* enough to be done again while it is held */
};

typedef ARRAY(struct opening) opening_array;

struct thread_load {
    nanoseconds time; /* first, for compare_times */
    int32_t tid;
};

typedef ARRAY(struct thread_load) thread_loads;

/* The busiest comes last. */
static thread_loads list_threads(int32_t pid)
{
    thread_loads loads = {0};
    AUTO_FREE pid_array threads = proc_threads(pid);
    for (size_t i = threads.count; i-- > 0;)
        ARRAY_PUSH(&loads,
                   (struct thread_load){proc_thread_time(pid, threads.items[i]), threads.items[i]});
    ARRAY_SORT(&loads, compare_times);
    return loads;
}

/* The busiest threads come first, since there may not be short snapshots for all. */
static struct error *open_on_all_threads(struct opening *opening)
{
    struct attachment *attachment = opening->attachment;
    struct event_set *events = &attachment->events;
    const size_t spare_before = attachment->spare_descriptors;
    opening->first = events->list.count;
    AUTO_FREE thread_loads threads = list_threads(opening->pid);
    for (size_t i = threads.count; i-- > 0;) {
        size_t first = events->list.count;
        TRY(event_set_add_thread(events, threads.items[i].tid));
        if (!attachment->awaits_exec)
            TRY(shorten_snapshots(events, first, opening->pid, threads.items[i].tid,
                                  &attachment->spare_descriptors));
        attachment->most_events = MAX(attachment->most_events, events->list.count - first);
    }
    opening->end = events->list.count;
    opening->short_descriptors = spare_before - attachment->spare_descriptors;
    return NULL;
}

/* Adds the process's threads and children to its `family`, and returns whether any was new. */
static bool find_newcomers(struct opening *opening)
{
    size_t known = opening->family.numbers.count;
    AUTO_FREE pid_array family = proc_family(opening->pid);
    ARRAY_FOR_EACH(member, &family)
        number_set_intern(&opening->family, (uint64_t)*member);
    return opening->family.numbers.count > known;
}

static struct error *open_while_running(struct opening *opening)
{
    find_newcomers(opening);
    nanoseconds started = time_now();
    TRY(open_on_all_threads(opening));
    opening->is_quick = time_now() - started <= opening->attachment->longest_pause;
    return NULL;
}

/* A thread that was left asleep may wake and start another, which then needs events too. */
static struct error *reopen(struct hold *hold, void *context)
{
    struct opening *opening = context;
    struct attachment *attachment = opening->attachment;
    bool is_whole = false;
    do {
        find_newcomers(opening);
        event_set_withdraw(&attachment->events, opening->first, opening->end);
        attachment->spare_descriptors += opening->short_descriptors;
        TRY(open_on_all_threads(opening));
        is_whole = !hold->unheld_because &&
                   (hold_has_lasted(hold, hold->since + TIMEOUT) || !find_newcomers(opening));
        if (!is_whole && time_now() - hold->since > attachment->longest_pause)
            hold->unheld_because = hold->unheld_because ?: TOO_LONG;
    } while (!is_whole && !hold->unheld_because);
    attachment->pause = MAX(attachment->pause, time_now() - hold->since);
    if (!is_whole && !attachment->unheld_because)
        attachment->unheld_because = hold->unheld_because;
    return NULL;
}

static struct error *reopen_while_holding(struct opening *opening)
{
    struct attachment *attachment = opening->attachment;
    if (opening->is_quick)
        return while_holding(&(struct hold_request){
            opening->pid, MIN(TIMEOUT, attachment->longest_pause), reopen, .context = opening});
    attachment->unheld_because = attachment->unheld_because ?: TOO_LONG;
    return NULL;
}

static struct error *open_all(const opening_array *openings)
{
    ARRAY_FOR_EACH(opening, openings)
        TRY(open_while_running(opening));
    usleep(10000); /* for a clone that was under way to show */
    ARRAY_FOR_EACH(opening, openings)
        if (find_newcomers(opening))
            TRY(reopen_while_holding(opening));
    return NULL;
}

static size_t count_threads(const pid_array *pids)
{
    size_t threads = 0;
    ARRAY_FOR_EACH(pid, pids)
        threads += proc_status_number(*pid, "Threads");
    return threads;
}

struct error *attachment_add(struct attachment *attachment, const pid_array *pids)
{
    struct event_set *events = &attachment->events;
    const size_t first = events->list.count;
    if (first == 0)
        attachment->spare_descriptors =
            descriptors_for_short_snapshots(events, count_threads(pids));
    opening_array openings = {0};
    ARRAY_FOR_EACH(pid, pids)
        ARRAY_PUSH(&openings, (struct opening){attachment, .pid = *pid});
    struct error *error = open_all(&openings);
    ARRAY_FREE_EACH(opening, &openings, number_set_deinit(&opening->family));
    if (error)
        event_set_withdraw(events, first, events->list.count);
    else if (events->lacks_inherited_reads)
        ARRAY_FOR_EACH(pid, pids)
            anchors_start(&attachment->anchors, events->channels, *pid);
    return error;
}

struct error *attachment_note_exec(struct attachment *attachment)
{
    /* The exec of a setuid program has ended the events. */
    if (!event_set_is_alive(&attachment->events))
        return NULL;
    TRY(shorten_snapshots(&attachment->events, 0, attachment->pid, attachment->pid,
                          &attachment->spare_descriptors));
    attachment->most_events = attachment->events.list.count;
    return event_set_connect(&attachment->events, LANE_BULK);
}

void attachment_let_go(struct attachment *attachment)
{
    event_set_close(&attachment->events);
    anchors_stop(&attachment->anchors);
}
