#include "record/perf/short_snapshots.h"

#include "arch/arch.h"
#include "base/io/file.h"
#include "base/units.h"
#include "process/proc.h"
#include "record/perf/uprobes.h"

#include <inttypes.h>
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
    AUTO_CLOSE int memory = proc_open_memory(pid);
    uint64_t page = end_of_page(start);
    char byte;
    while (page < end && memory >= 0 && pread(memory, &byte, 1, (off_t)page) == 1)
        page += host_page_size();
    return page;
}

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
    if (!stack || stack->end == arch_host()->end_of_stacks)
        return false;
    uint64_t end = readable_until(pid, base, MIN(stack->end, base + LONGEST_STEP));
    *bounds = (struct stack_bounds){.shallowest = base, .base = base, .end = end};
    return true;
}

/* glibc puts a thread's descriptor at the end of its stack, with the thread-local variables below
 * it, and tells the kernel of a list inside the descriptor. A filter needs the kernel's own id. */
static bool find_thread_stack(int32_t tid, struct stack_bounds *bounds)
{
    enum {
        USUAL_DISTANCE_TO_FRAMES = 2560
    };
    uint64_t list;
    size_t length;
    if (!proc_is_in_first_pid_namespace() ||
        syscall(SYS_get_robust_list, tid, &list, &length) != 0 || list == 0)
        return false;
    *bounds = (struct stack_bounds){.shallowest = list - USUAL_DISTANCE_TO_FRAMES,
                                    .base = list,
                                    .end = end_of_page(list),
                                    .only_thread = tid};
    return true;
}

bool find_stack_bounds(int32_t pid, int32_t tid, struct stack_bounds *bounds)
{
    return tid == pid ? find_main_stack(pid, bounds) : find_thread_stack(tid, bounds);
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

char *filter_inside(struct stack_range range)
{
    char *filter = must_format("%s < %" PRIu64 " && %s >= %" PRIu64, STACK_POINTER_FIELD,
                               range.high, STACK_POINTER_FIELD, range.low);
    if (range.only_thread)
        must_append(&filter, " && ", "common_pid == %d", range.only_thread);
    return filter;
}

char *filter_outside(struct stack_range range)
{
    AUTO_FREE char *inside = filter_inside(range);
    return must_format("!(%s)", inside);
}
