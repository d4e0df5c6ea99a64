#include "record/perf/attachment.h"

#include "process/hold.h"
#include "process/proc.h"
#include "record/perf/short_snapshots.h"

#include <unistd.h>

#define PATIENCE (3 * SECOND)

static struct error *open_on_all_threads(void *context)
{
    struct attachment *attachment = context;
    struct event_set *events = &attachment->events;
    AUTO_FREE pid_array threads = proc_threads(attachment->pid);
    attachment->spare_descriptors = descriptors_for_short_snapshots(events, threads.count);
    ARRAY_FOR_EACH(tid, &threads) {
        size_t first = events->list.count;
        TRY(event_set_add_thread(events, *tid));
        if (!attachment->awaits_exec)
            TRY(shorten_snapshots(events, first, attachment->pid, *tid,
                                  &attachment->spare_descriptors));
    }
    return NULL;
}

/* Adds the process's threads and children to `seen`, and returns whether any was new. */
static bool find_newcomers(int32_t pid, struct number_set *seen)
{
    size_t known = seen->numbers.count;
    AUTO_FREE pid_array family = proc_family(pid);
    ARRAY_FOR_EACH(member, &family)
        number_set_intern(seen, (uint64_t)*member);
    return seen->numbers.count > known;
}

static struct error *reopen_while_holding(struct attachment *attachment)
{
    event_set_deinit(&attachment->events);
    nanoseconds started = time_now();
    TRY(while_holding(attachment->pid, PATIENCE, open_on_all_threads, attachment,
                      &attachment->unheld_because));
    attachment->pause = time_now() - started;
    return NULL;
}

struct error *attachment_open(struct attachment *attachment)
{
    CLEANUP(number_set_deinit) struct number_set seen = {0};
    find_newcomers(attachment->pid, &seen);
    nanoseconds started = time_now();
    TRY(open_on_all_threads(attachment));
    bool is_quick = time_now() - started <= attachment->longest_pause;
    usleep(10000); /* for a clone that was under way to show */
    if (find_newcomers(attachment->pid, &seen)) {
        if (is_quick)
            TRY(reopen_while_holding(attachment));
        else
            attachment->unheld_because = "that would take longer than --max-pause allows";
    }
    if (attachment->events.lacks_inherited_reads)
        anchors_start(&attachment->anchors, attachment->events.channels, attachment->pid);
    return attachment->events.list.count > 0 ? NULL
                                             : error_new("process %d has exited", attachment->pid);
}

struct error *attachment_note_exec(struct attachment *attachment)
{
    /* The exec of a setuid program has ended the events. */
    if (!event_set_is_alive(&attachment->events))
        return NULL;
    TRY(shorten_snapshots(&attachment->events, 0, attachment->pid, attachment->pid,
                          &attachment->spare_descriptors));
    return event_set_connect(&attachment->events, LANE_BULK);
}

void attachment_let_go(struct attachment *attachment)
{
    event_set_close(&attachment->events);
    anchors_stop(&attachment->anchors);
}
