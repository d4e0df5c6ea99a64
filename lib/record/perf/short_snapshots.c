#include "record/perf/short_snapshots.h"

#include "arch/arch.h"
#include "base/io/file.h"
#include "process/proc.h"

#include <inttypes.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#define FIRST_STEP KIB
#define LONGEST_STEP (FIRST_STEP << (MAX_SHORT_SNAPSHOTS - 1))

static uint64_t end_of_page(uint64_t address)
{
    return (address | (host_page_size() - 1)) + 1;
}

/* Under the arguments the kernel leaves a random gap, whose pages nobody has touched. Reading them
 * maps the shared page of zeros there, which costs the target no memory. */
static uint64_t readable_until(int32_t pid, uint64_t start, uint64_t end)
{
    AUTO_CLOSE int memory = proc_open(pid, "mem");
    uint64_t page = end_of_page(start);
    char byte;
    while (page < end && memory >= 0 && pread(memory, &byte, 1, (off_t)page) == 1)
        page += host_page_size();
    return page;
}

/* Addresses end at a power of two, or a page short of it. */
static bool ends_address_space(uint64_t end)
{
    return __builtin_popcountll(align_up(end, 2 * (uint64_t)host_page_size())) == 1;
}

/* This and find_thread_stack return false if the bounds cannot be known, or are of no use. */
static bool find_main_stack(int32_t pid, struct stack_bounds *bounds)
{
    /* A dynamic linker that is run as a command may start the program above its own options. */
    enum {
        SKIPPED_ARGUMENTS = 16
    };
    uint64_t base = proc_stack_base(pid) + SKIPPED_ARGUMENTS * sizeof(char *);
    CLEANUP(proc_maps_deinit) struct proc_maps maps;
    error_free(proc_read_maps(pid, &maps));
    const struct proc_mapping *stack = proc_mapping_at(&maps, base);
    /* Without address randomization the kernel stops the copy there by itself, and the next program
     * that the process runs would have its stack in the same place with another base. */
    if (!stack || ends_address_space(stack->end))
        return false;
    uint64_t end = readable_until(pid, base, MIN(stack->end, base + LONGEST_STEP));
    *bounds = (struct stack_bounds){.shallowest = base, .base = base, .end = end};
    return true;
}

/* glibc puts a thread's descriptor at the end of its stack, with the thread-local variables below
 * or above it, and tells the kernel of a list inside the descriptor. A filter needs the kernel's
 * own id. */
static bool find_thread_stack(int32_t tid, struct stack_bounds *bounds)
{
    uint64_t list;
    size_t length;
    if (!proc_is_in_first_pid_namespace() ||
        syscall(SYS_get_robust_list, tid, &list, &length) != 0 || list == 0)
        return false;
    *bounds =
        (struct stack_bounds){.shallowest = list - arch_host()->thread_layout.distance_to_frames,
                              .base = list,
                              .end = end_of_page(list),
                              .only_thread = tid};
    return true;
}

/* A snapshot that just reaches the base from the bottom of its range overshoots it by the range's
 * width from the top, so no range is wider than the room above the base. */
struct short_snapshots plan_short_snapshots(struct stack_bounds bounds, uint32_t full_size)
{
    const uint64_t whole_words = ~(uint64_t)(sizeof(uint64_t) - 1);
    uint64_t base = bounds.base + (-bounds.base & ~whole_words);
    uint64_t room = (bounds.end - base) & whole_words;
    uint64_t high = bounds.shallowest & whole_words;
    struct short_snapshots snapshots = {.range = {high, high, bounds.only_thread}};
    while (snapshots.count < MAX_SHORT_SNAPSHOTS && room > 0) {
        uint64_t low = high - MIN(room, FIRST_STEP << snapshots.count);
        if (low > high || high > base || base - low >= full_size)
            break;
        snapshots.items[snapshots.count++] =
            (struct short_snapshot){{low, high, bounds.only_thread}, (uint32_t)(base - low)};
        snapshots.range.low = high = low;
    }
    return snapshots;
}

/* Lets the event take only the stack pointers in the range, or only all others. */
static bool set_filter(int descriptor, struct stack_range range, bool is_inside)
{
    AUTO_FREE char *inside = must_format("%s < %" PRIu64 " && %s >= %" PRIu64, STACK_POINTER_FIELD,
                                         range.high, STACK_POINTER_FIELD, range.low);
    if (range.only_thread)
        must_append(&inside, " && ", "common_pid == %d", range.only_thread);
    AUTO_FREE char *outside = must_format("!(%s)", inside);
    return ioctl(descriptor, PERF_EVENT_IOC_SET_FILTER, is_inside ? inside : outside) == 0;
}

/* All or nothing: the ordinary event gives up its range only once the others cover it. */
static struct error *split_event(struct event_set *events, struct open_event ordinary, int32_t tid,
                                 const struct short_snapshots *snapshots)
{
    struct perf_event_attr attr = ordinary.channel->attr;
    int descriptors[MAX_SHORT_SNAPSHOTS];
    size_t count = 0;
    bool is_split = true;
    for (; count < snapshots->count && is_split; count++) {
        attr.sample_stack_user = snapshots->items[count].size;
        descriptors[count] = event_set_open(events, attr, tid, ordinary.ring->cpu);
        is_split = set_filter(descriptors[count], snapshots->items[count].range, true);
    }
    is_split = is_split && set_filter(ordinary.descriptor, snapshots->range, false);

    struct error *error = NULL;
    for (size_t i = 0; i < count; i++) {
        struct open_event event = {descriptors[i], ordinary.channel, .ring = ordinary.ring};
        if (is_split)
            error = error_first(error, event_set_add(events, event));
        else
            close_pointee(&event.descriptor);
    }
    return error;
}

struct error *shorten_snapshots(struct event_set *events, size_t first, int32_t pid, int32_t tid,
                                size_t *spare_descriptors)
{
    struct stack_bounds bounds;
    if (*spare_descriptors < MAX_SHORT_SNAPSHOTS ||
        !(tid == pid ? find_main_stack : find_thread_stack)(tid, &bounds))
        return NULL;
    for (size_t i = first, end = events->list.count; i < end; i++) {
        struct open_event event = events->list.items[i];
        if (!event.channel || !event.channel->has_short_snapshots)
            continue;
        struct short_snapshots snapshots =
            plan_short_snapshots(bounds, event.channel->attr.sample_stack_user);
        if (snapshots.count == 0 || snapshots.count > *spare_descriptors)
            break;
        *spare_descriptors -= snapshots.count;
        TRY(split_event(events, event, tid, &snapshots));
    }
    return NULL;
}

size_t descriptors_for_short_snapshots(const struct event_set *events, size_t threads)
{
    enum {
        MOST = 4096,
        FOR_THREAD_AND_CPU = 4, /* on average, with those that are needed */
        FEW_THREADS = 16,       /* so many get them whatever that average */
        KEPT_FOR_NEW_FILES = 1024
    };
    bool are_wanted = false;
    ARRAY_FOR_EACH(channel, events->channels)
        are_wanted |= channel->has_short_snapshots;
    size_t cpus = events->rings->list.count / LANE_COUNT;
    /* The descriptors below the rings' are the target's files, and each is opened twice more. */
    size_t files = 3 * (size_t)events->rings->list.items[0].descriptor + KEPT_FOR_NEW_FILES;
    size_t each = 1 + events->channels->count;
    size_t needed = files + threads * cpus * each;
    size_t limit = (size_t)sysconf(_SC_OPEN_MAX);
    size_t fair = cpus * MAX(FEW_THREADS * MAX_SHORT_SNAPSHOTS,
                             threads * (FOR_THREAD_AND_CPU - MIN(each, FOR_THREAD_AND_CPU)));
    return are_wanted && limit > needed ? MIN(MIN(limit - needed, fair), MOST) : 0;
}
