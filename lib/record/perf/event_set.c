#include "record/perf/event_set.h"

#include "base/io/file.h"
#include "trace/perf/format.h"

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
int event_set_open(struct event_set *set, struct perf_event_attr wanted, int32_t tid, uint32_t cpu)
{
    for (;;) {
        struct perf_event_attr attr = wanted;
        attr.inherit = true;
        attr.read_format = set->lacks_loss_counts ? 0 : PERF_READ_LOST;
        /* It never samples, but an event that could read its count keeps the scheduler from
         * swapping events between tasks: see anchors.h. */
        bool reads = wanted.task && !set->lacks_inherited_reads;
        if (reads)
            attr.sample_type |= PERF_SAMPLE_READ;

        int descriptor = open_perf_event(&attr, tid, cpu);
        if (descriptor >= 0 || errno != EINVAL || (!reads && set->lacks_loss_counts))
            return descriptor;
        *(reads ? &set->lacks_inherited_reads : &set->lacks_loss_counts) = true;
    }
}

struct error *event_set_add(struct event_set *set, struct open_event event)
{
    uint64_t id;
    if (ioctl(event.descriptor, PERF_EVENT_IOC_ID, &id) != 0) {
        close(event.descriptor);
        return explain_perf_failure("identify an event");
    }
    ARRAY_PUSH(&set->list, event);
    number_set_add(&set->ids, id);
    return NULL;
}

static struct error *connect_event(struct open_event *event)
{
    /* Newer kernels refuse an event whose task is gone, which has nothing to say anyway. */
    if (ioctl(event->descriptor, PERF_EVENT_IOC_SET_OUTPUT, event->ring->descriptor) != 0 &&
        errno != ENODEV)
        return explain_perf_failure("connect an event to its buffer");
    event->is_connected = true;
    return NULL;
}

static struct error *add_on_every_cpu(struct event_set *set, const struct channel *channel,
                                      int32_t tid)
{
    ARRAY_FOR_EACH(ring, &set->rings->list) {
        if (ring->lane != (channel ? channel->lane : LANE_SIDEBAND))
            continue;
        int descriptor =
            event_set_open(set, channel ? channel->attr : sideband_attributes(), tid, ring->cpu);
        if (descriptor < 0)
            return errno == ESRCH ? NULL : explain_perf_failure("attach the probes");
        TRY(event_set_add(set, (struct open_event){descriptor, channel, .ring = ring}));
        if (!channel)
            TRY(connect_event(ARRAY_LAST(&set->list)));
    }
    return NULL;
}

struct error *event_set_add_thread(struct event_set *set, int32_t tid)
{
    TRY(add_on_every_cpu(set, NULL, tid));
    ARRAY_FOR_EACH(channel, set->channels)
        TRY(add_on_every_cpu(set, channel, tid));
    return NULL;
}

void event_set_withdraw(struct event_set *set, size_t first, size_t end)
{
    for (size_t i = first; i < end; i++) {
        struct open_event *event = &set->list.items[i];
        close_pointee(&event->descriptor);
        event->descriptor = -1;
        event->is_withdrawn = true;
    }
}

struct error *event_set_connect(struct event_set *set, enum lane lane)
{
    ARRAY_FOR_EACH(event, &set->list)
        if (event->ring->lane == lane && !event->is_connected && !event->is_withdrawn)
            TRY(connect_event(event));
    return NULL;
}

void event_set_disable(struct event_set *set)
{
    ARRAY_FOR_EACH(event, &set->list)
        ioctl(event->descriptor, PERF_EVENT_IOC_DISABLE, 0);
    ARRAY_FOR_EACH(event, &set->list) {
        struct {
            uint64_t hits, lost;
        } counts = {0};
        if (!set->lacks_loss_counts && !event->is_withdrawn)
            set->lacks_loss_counts =
                read(event->descriptor, &counts, sizeof counts) != sizeof counts;
        set->losses[event->ring->lane] += counts.lost;
    }
}

void event_set_close(struct event_set *set)
{
    ARRAY_FOR_EACH(event, &set->list) {
        close_pointee(&event->descriptor);
        event->descriptor = -1;
    }
}

void event_set_deinit(struct event_set *set)
{
    event_set_close(set);
    ARRAY_FREE(&set->list);
    number_set_deinit(&set->ids);
}

bool event_set_is_alive(struct event_set *set)
{
    for (; set->ended < set->list.count; set->ended++) {
        const struct open_event *event = &set->list.items[set->ended];
        struct pollfd state = {.fd = event->descriptor};
        if (!event->channel && !event->is_withdrawn && poll(&state, 1, 0) <= 0)
            return true;
    }
    return false;
}
