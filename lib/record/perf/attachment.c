#include "record/perf/attachment.h"

#include "base/io/file.h"
#include "process/hold.h"
#include "process/proc.h"
#include "record/perf/short_snapshots.h"

#include <errno.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <unistd.h>

static struct perf_event_attr sideband_attributes(void)
{
    struct perf_event_attr attr = ring_event_attributes(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_DUMMY);
    attr.mmap = attr.mmap2 = attr.comm = attr.comm_exec = attr.task = true;
    return attr;
}

/* Asks for what newer kernels have, and does without once the kernel has refused it. */
static int open_event(struct attachment *attachment, struct perf_event_attr wanted, int32_t tid,
                      uint32_t cpu)
{
    for (;;) {
        struct perf_event_attr attr = wanted;
        attr.inherit = true;
        attr.read_format = attachment->lacks_loss_counts ? 0 : PERF_READ_LOST;
        /* It never samples, but an event that could read its count keeps the scheduler from
         * swapping events between tasks: see anchors.h. */
        bool reads = wanted.task && !attachment->lacks_inherited_reads;
        if (reads)
            attr.sample_type |= PERF_SAMPLE_READ;

        int descriptor = open_perf_event(&attr, tid, cpu);
        if (descriptor >= 0 || errno != EINVAL || (!reads && attachment->lacks_loss_counts))
            return descriptor;
        *(reads ? &attachment->lacks_inherited_reads : &attachment->lacks_loss_counts) = true;
    }
}

/* Takes the descriptor, even if it fails. */
static bool add_event(struct attachment *attachment, struct attached_event event)
{
    uint64_t id;
    if (ioctl(event.descriptor, PERF_EVENT_IOC_ID, &id) != 0) {
        close(event.descriptor);
        return false;
    }
    ARRAY_PUSH(&attachment->events, event);
    number_set_add(&attachment->ids, id);
    return true;
}

static const struct tracepoint *tracepoint_at(const struct attachment *attachment, uint32_t index)
{
    return index == SIDEBAND ? NULL : &attachment->tracepoints->list.items[index];
}

static struct error *open_on_every_cpu(struct attachment *attachment, uint32_t index, int32_t tid)
{
    const struct tracepoint *tracepoint = tracepoint_at(attachment, index);
    ARRAY_FOR_EACH(ring, &attachment->rings->list) {
        if (ring->lane != (tracepoint ? tracepoint->lane : LANE_SIDEBAND))
            continue;
        struct attached_event event = {.tracepoint = index, .ring = ring};
        event.descriptor = open_event(
            attachment, tracepoint ? tracepoint->attr : sideband_attributes(), tid, ring->cpu);
        if (event.descriptor < 0)
            return errno == ESRCH ? NULL : explain_perf_failure("attach the probes");
        if (!add_event(attachment, event))
            return explain_perf_failure("identify an event");
    }
    return NULL;
}

/* Takes `filter`. */
static bool set_filter(int descriptor, char *filter)
{
    bool is_set = ioctl(descriptor, PERF_EVENT_IOC_SET_FILTER, filter) == 0;
    free(filter);
    return is_set;
}

/* All or nothing: the ordinary event gives up its range only once the others cover it. */
static struct error *split_event(struct attachment *attachment, struct attached_event ordinary,
                                 int32_t tid, const struct short_snapshots *snapshots)
{
    struct perf_event_attr attr = tracepoint_at(attachment, ordinary.tracepoint)->attr;
    int descriptors[MAX_SHORT_SNAPSHOTS];
    size_t count = 0;
    bool is_split = true;
    for (; count < snapshots->count && is_split; count++) {
        attr.sample_stack_user = snapshots->items[count].size;
        descriptors[count] = open_event(attachment, attr, tid, ordinary.ring->cpu);
        is_split = set_filter(descriptors[count], filter_inside(snapshots->items[count].range));
    }
    is_split = is_split && set_filter(ordinary.descriptor, filter_outside(snapshots->range));

    struct error *error = NULL;
    for (size_t i = 0; i < count; i++) {
        struct attached_event event = {
            .descriptor = descriptors[i], .tracepoint = ordinary.tracepoint, .ring = ordinary.ring};
        if (!is_split)
            close_pointee(&event.descriptor);
        else if (!add_event(attachment, event))
            error = error ?: explain_perf_failure("identify an event");
    }
    return error;
}

/* The thread's events are the last ones, from `first` on. */
static struct error *shorten_snapshots(struct attachment *attachment, int32_t tid, size_t first)
{
    struct stack_bounds bounds;
    if (attachment->spare_descriptors < MAX_SHORT_SNAPSHOTS ||
        !find_stack_bounds(attachment->pid, tid, &bounds))
        return NULL;
    for (size_t i = first, end = attachment->events.count; i < end; i++) {
        struct attached_event event = attachment->events.items[i];
        const struct tracepoint *tracepoint = tracepoint_at(attachment, event.tracepoint);
        if (!tracepoint || !tracepoint->has_short_snapshots)
            continue;
        struct short_snapshots snapshots =
            plan_short_snapshots(bounds, tracepoint->attr.sample_stack_user);
        if (snapshots.count == 0 || snapshots.count > attachment->spare_descriptors)
            break;
        attachment->spare_descriptors -= snapshots.count;
        TRY(split_event(attachment, event, tid, &snapshots));
    }
    return NULL;
}

static struct error *open_on_thread(struct attachment *attachment, int32_t tid)
{
    size_t first = attachment->events.count;
    TRY(open_on_every_cpu(attachment, SIDEBAND, tid));
    for (uint32_t tracepoint = 0; tracepoint < attachment->tracepoints->list.count; tracepoint++)
        TRY(open_on_every_cpu(attachment, tracepoint, tid));
    return attachment->awaits_exec ? NULL : shorten_snapshots(attachment, tid, first);
}

/* Short snapshots must neither crowd out the events and files that are needed, nor prolong a pause
 * much. */
static size_t count_spare_descriptors(const struct attachment *attachment, size_t threads)
{
    enum {
        MOST = 4096,
        KEPT_FOR_NEW_FILES = 1024
    };
    bool are_wanted = false;
    ARRAY_FOR_EACH(tracepoint, &attachment->tracepoints->list)
        are_wanted |= tracepoint->has_short_snapshots;
    size_t cpus = attachment->rings->list.count / LANE_COUNT;
    /* The descriptors below the rings' are the target's files, and each is opened twice more. */
    size_t files = 3 * (size_t)attachment->rings->list.items[0].descriptor + KEPT_FOR_NEW_FILES;
    size_t needed = files + threads * cpus * (1 + attachment->tracepoints->list.count);
    size_t limit = (size_t)sysconf(_SC_OPEN_MAX);
    return are_wanted && limit > needed ? MIN(limit - needed, MOST) : 0;
}

static struct error *open_on_all_threads(void *context)
{
    struct attachment *attachment = context;
    struct error *error = NULL;
    pid_array threads = proc_threads(attachment->pid);
    attachment->spare_descriptors = count_spare_descriptors(attachment, threads.count);
    for (size_t i = 0; i < threads.count && !error; i++)
        error = open_on_thread(attachment, threads.items[i]);
    ARRAY_FREE(&threads);
    return error;
}

static bool has_newcomers(int32_t pid, const struct number_set *before)
{
    /* Leaves time for a clone that was under way to show. */
    usleep(10000);
    bool found = false;
    pid_array family = proc_family(pid);
    ARRAY_FOR_EACH(member, &family)
        found |= number_set_find(before, (uint64_t)*member) == NO_ID;
    ARRAY_FREE(&family);
    return found;
}

static struct error *reopen_while_holding(struct attachment *attachment)
{
    attachment_close(attachment);
    nanoseconds started = time_now();
    TRY(while_holding(attachment->pid, open_on_all_threads, attachment,
                      &attachment->unheld_because));
    attachment->pause = time_now() - started;
    return NULL;
}

/* A thread born while events are being opened inherits some or none, and nothing says so. Holding
 * the target still prevents that but interrupts calls such as epoll_wait, so it is done only for a
 * target that was seen to start one. */
struct error *attachment_open(struct attachment *attachment)
{
    CLEANUP(number_set_deinit) struct number_set before = {0};
    pid_array family = proc_family(attachment->pid);
    ARRAY_FOR_EACH(member, &family)
        number_set_intern(&before, (uint64_t)*member);
    ARRAY_FREE(&family);

    nanoseconds started = time_now();
    TRY(open_on_all_threads(attachment));
    bool is_quick = time_now() - started <= attachment->longest_pause;
    if (has_newcomers(attachment->pid, &before)) {
        if (is_quick)
            TRY(reopen_while_holding(attachment));
        else
            attachment->unheld_because = "that would take longer than --max-pause allows";
    }
    attachment->anchors.tracepoints = attachment->tracepoints;
    if (attachment->lacks_inherited_reads)
        anchors_add(&attachment->anchors, attachment->pid);
    return attachment->events.count > 0 ? NULL
                                        : error_new("process %d has exited", attachment->pid);
}

struct error *attachment_connect(struct attachment *attachment, enum lane lane)
{
    ARRAY_FOR_EACH(event, &attachment->events) {
        if (event->ring->lane != lane || event->is_connected)
            continue;
        /* Newer kernels refuse an event whose task is gone, which has nothing to say anyway. */
        if (ioctl(event->descriptor, PERF_EVENT_IOC_SET_OUTPUT, event->ring->descriptor) != 0 &&
            errno != ENODEV)
            return explain_perf_failure("connect an event to its buffer");
        event->is_connected = true;
    }
    return NULL;
}

struct error *attachment_note_exec(struct attachment *attachment)
{
    /* The exec of a setuid program has ended the events. */
    if (!attachment_is_alive(attachment))
        return NULL;
    TRY(shorten_snapshots(attachment, attachment->pid, 0));
    return attachment_connect(attachment, LANE_BULK);
}

void attachment_follow_task(struct attachment *attachment, uint32_t type,
                            const struct perf_task *task)
{
    if (!attachment->lacks_inherited_reads || attachment->has_let_go)
        return;
    /* An exit frees anchors, which would hide the shortage from a later look. */
    attachment->ran_out_of_descriptors |= descriptors_are_running_out();
    if (type == PERF_RECORD_EXIT)
        anchors_note_exit(&attachment->anchors, task->tid);
    else if (task->pid != task->parent_pid && time_now() - task->time < SECOND)
        anchors_add(&attachment->anchors, task->pid); /* any later, the pid may be a stranger's */
}

void attachment_disable(const struct attachment *attachment)
{
    ARRAY_FOR_EACH(event, &attachment->events)
        ioctl(event->descriptor, PERF_EVENT_IOC_DISABLE, 0);
}

void attachment_let_go(struct attachment *attachment)
{
    ARRAY_FOR_EACH(event, &attachment->events) {
        close_pointee(&event->descriptor);
        event->descriptor = -1;
    }
    anchors_deinit(&attachment->anchors);
    attachment->has_let_go = true;
}

void attachment_close(struct attachment *attachment)
{
    attachment_let_go(attachment);
    ARRAY_FREE(&attachment->events);
    number_set_deinit(&attachment->ids);
    attachment->has_let_go = false;
}

bool attachment_is_alive(struct attachment *attachment)
{
    for (; attachment->ended < attachment->events.count; attachment->ended++) {
        const struct attached_event *event = &attachment->events.items[attachment->ended];
        struct pollfd state = {.fd = event->descriptor};
        if (event->tracepoint == SIDEBAND && poll(&state, 1, 0) <= 0)
            return true;
    }
    return false;
}

bool attachment_count_losses(const struct attachment *attachment, uint64_t lost[LANE_COUNT])
{
    ARRAY_FOR_EACH(event, &attachment->events) {
        struct {
            uint64_t hits, lost;
        } counts;
        if (attachment->lacks_loss_counts ||
            read(event->descriptor, &counts, sizeof counts) != sizeof counts)
            return false;
        lost[event->ring->lane] += counts.lost;
    }
    return true;
}
