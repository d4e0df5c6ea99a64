/* Makes an allocation cheaper for the target, by copying less of a shallow stack.
 *
 * For each sample the kernel copies a fixed number of bytes, the snapshot, from the stack pointer
 * up. Most stacks are shallower than that, so the copy runs off the end, and the page fault that
 * stops it costs the target more than a probe's trap. But an event has only one size. So a thread
 * gets a few more events for the same probe, and filters on the stack pointer choose among them:
 *
 *     end  ---------  reading faults from here up
 *     base ---------  the outermost frame; every short copy ends between here and `end`
 *          | 1 KiB    a stack pointer here goes to an event that copies 1 KiB
 *          | 2 KiB    here, to one that copies 3 KiB; and so on, as far as the room above allows
 *          | rest     here, or on another stack, to the ordinary event
 *
 * Every hit thus makes exactly one sample, and a short one still holds the whole stack.
 *
 * The filters are inherited, and must not match a descendant's stack that has another base. Those
 * of the main stack fit a forked child, and randomization keeps a new program out of their range.
 * Any other stack's memory may be used again, so its filters name the thread too. */
#pragma once

#include "record/perf/event_set.h"

/* How many descriptors they may take, without crowding out the events and files that are needed,
 * or prolonging a pause much. */
size_t descriptors_for_short_snapshots(const struct event_set *events, size_t threads);
/* The thread's events are the last ones, from `first` on. Where its stack cannot be known, or too
 * few descriptors are spare, they stay as they are. */
struct error *shorten_snapshots(struct event_set *events, size_t first, int32_t pid, int32_t tid,
                                size_t *spare_descriptors) MUST_CHECK;

struct stack_bounds {
    uint64_t shallowest; /* where the frames are likely to begin */
    uint64_t base;       /* no frame lies above this */
    uint64_t end;        /* the memory from `base` to here can be read without a fault */
    int32_t only_thread; /* if they hold for no other; else 0 */
};

enum {
    MAX_SHORT_SNAPSHOTS = 4 /* each event adds to the cost of a context switch and of a fork */
};

struct stack_range {
    uint64_t low, high; /* `high` is not in it */
    int32_t only_thread;
};

struct short_snapshots {
    struct short_snapshot {
        struct stack_range range;
        uint32_t size;
    } items[MAX_SHORT_SNAPSHOTS];
    size_t count;
    struct stack_range range; /* theirs together */
};

/* All are smaller than `full_size`; there may be none. */
struct short_snapshots plan_short_snapshots(struct stack_bounds bounds, uint32_t full_size);
