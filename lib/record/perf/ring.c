#include "record/perf/ring.h"

#include "arch/arch.h"
#include "base/io/file.h"
#include "base/span.h"
#include "process/proc.h"

#include <errno.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

uint64_t ring_sample_type(void)
{
    return RING_TRAILER | (proc_is_in_first_pid_namespace() ? 0 : PERF_SAMPLE_TID);
}

struct perf_event_attr ring_event_attributes(uint32_t type, uint64_t config)
{
    return (struct perf_event_attr){
        .type = type,
        .size = PERF_ATTR_SIZE_VER5, /* all that we use, and known to every kernel */
        .config = config,
        .sample_period = 1,
        .sample_type = RING_TRAILER | PERF_SAMPLE_TID,
        .sample_id_all = true,
        .use_clockid = true,
        .clockid = CLOCK_MONOTONIC,
    };
}

int open_perf_event(struct perf_event_attr *attr, int32_t tid, uint32_t cpu)
{
    return (int)syscall(SYS_perf_event_open, attr, tid, cpu, -1, PERF_FLAG_FD_CLOEXEC);
}

struct error *explain_perf_failure(const char *what)
{
    if (errno == EACCES || errno == EPERM)
        return error_from_errno(
            "cannot %s; run perf-leak as root, outside any container that forbids perf events",
            what);
    if (errno == EMFILE || errno == ENFILE)
        return error_from_errno("cannot %s, which takes a descriptor for each thread, CPU and "
                                "probe; raise fs.nr_open and `ulimit -n`",
                                what);
    return error_from_errno("cannot %s", what);
}

static struct error *open_ring(struct rings *rings, uint32_t cpu, enum lane lane, uint64_t size)
{
    size = MAX(size, host_page_size());
    struct perf_event_attr attr = ring_event_attributes(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_DUMMY);
    attr.comm = true; /* for rings_flush_losses */
    attr.watermark = true;
    attr.wakeup_watermark = lane == LANE_SIDEBAND ? 1 : (uint32_t)MIN(size / 16, MIB);
    int descriptor = open_perf_event(&attr, 0, cpu);
    if (descriptor < 0)
        return explain_perf_failure("open a perf event");

    struct ring *ring =
        ARRAY_PUSH(&rings->list,
                   (struct ring){.descriptor = descriptor, .cpu = cpu, .lane = lane, .size = size});
    ring->time_in_sample = ring_sample_type() & PERF_SAMPLE_TID ? 24 : 16;
    void *memory =
        mmap(NULL, host_page_size() + size, PROT_READ | PROT_WRITE, MAP_SHARED, descriptor, 0);
    if (memory == MAP_FAILED)
        return error_from_errno("cannot make a buffer of %s for each CPU; try a smaller --buffer",
                                format_bytes((double)size).text);
    ring->control = memory;
    ring->data = (const unsigned char *)memory + host_page_size();
    return NULL;
}

struct error *rings_open(struct rings *rings, const uint64_t sizes[LANE_COUNT])
{
    *rings = (struct rings){0};
    AUTO_FREE char *online = NULL;
    TRY(read_file("/sys/devices/system/cpu/online", MIB, &online, NULL));

    /* "0-3,8,10-11" */
    struct span rest = span_of(online);
    for (uint64_t cpu; span_take_decimal(&rest, &cpu); span_drop_prefix(&rest, ",")) {
        uint64_t last = cpu;
        if (span_drop_prefix(&rest, "-"))
            span_take_decimal(&rest, &last);
        for (; cpu <= last; cpu++)
            for (enum lane lane = 0; lane < LANE_COUNT; lane++)
                TRY(open_ring(rings, (uint32_t)cpu, lane, sizes[lane]));
    }
    return rings->list.count > 0 ? NULL : error_new("cannot tell which CPUs are online");
}

void rings_close(struct rings *rings)
{
    ARRAY_FOR_EACH(ring, &rings->list) {
        if (ring->control)
            munmap(ring->control, host_page_size() + ring->size);
        close(ring->descriptor);
    }
    ARRAY_FREE(&rings->list);
}

/* Records are whole words, so neither a header nor any word wraps round the ring's end. */
static const void *at_position(const struct ring *ring, uint64_t position)
{
    return ring->data + (position & (ring->size - 1));
}

static bool peek(struct ring *ring, nanoseconds limit)
{
    enum {
        TIME_FROM_END = 16
    };
    if (ring->tail == ring->head)
        return false;
    const struct perf_event_header *header = at_position(ring, ring->tail);
    uint64_t place = header->type == PERF_RECORD_SAMPLE ? ring->time_in_sample
                                                        : header->size - (uint64_t)TIME_FROM_END;
    ring->next_time = *(const uint64_t *)at_position(ring, ring->tail + place);
    return ring->next_time <= limit;
}

static bool visit_next(struct ring *ring, ring_visitor *visit, void *context)
{
    const struct perf_event_header *record = at_position(ring, ring->tail);
    size_t size = record->size;
    size_t before_end = ring->size - (ring->tail & (ring->size - 1));
    bool goes_on;
    if (size <= before_end) {
        goes_on = visit(context, ring, record);
    } else {
        AUTO_FREE unsigned char *whole = must_resize(NULL, size, 1);
        memcpy(whole, record, before_end);
        memcpy(whole + before_end, ring->data, size - before_end);
        goes_on = visit(context, ring, (const struct perf_event_header *)whole);
    }
    ring->tail += size;
    /* Each release takes a cache line away from the target, which is writing the head. */
    if (ring->tail == ring->head || ring->tail - ring->released >= ring->size / 64) {
        ring->released = ring->tail;
        __atomic_store_n(&ring->control->data_tail, ring->tail, __ATOMIC_RELEASE);
    }
    return goes_on;
}

bool rings_drain(struct rings *rings, nanoseconds limit, ring_visitor *visit, void *context)
{
    AUTO_FREE ARRAY(struct ring *) ready = {0};
    ARRAY_FOR_EACH(ring, &rings->list) {
        ring->head = __atomic_load_n(&ring->control->data_head, __ATOMIC_ACQUIRE);
        if (peek(ring, limit))
            ARRAY_PUSH(&ready, ring);
    }
    bool goes_on = true;
    while (goes_on && ready.count > 0) {
        struct ring **oldest = ready.items;
        ARRAY_FOR_EACH(ring, &ready)
            if ((*ring)->next_time < (*oldest)->next_time)
                oldest = ring;
        goes_on = visit_next(*oldest, visit, context);
        if (!peek(*oldest, limit))
            *oldest = ready.items[--ready.count];
    }
    return goes_on;
}

void rings_flush_losses(const struct rings *rings)
{
    char name[16] = "";
    cpu_set_t original;
    if (prctl(PR_GET_NAME, name) != 0 || sched_getaffinity(0, sizeof original, &original) != 0)
        return;
    ARRAY_FOR_EACH(ring, &rings->list) {
        cpu_set_t only;
        CPU_ZERO(&only);
        CPU_SET(ring->cpu, &only);
        if (ring->lane == 0 && sched_setaffinity(0, sizeof only, &only) == 0)
            prctl(PR_SET_NAME, name);
    }
    sched_setaffinity(0, sizeof original, &original);
}
