/* Snapshots that stop short of the stack's end.
 *
 * The kernel copies a fixed number of bytes from the stack pointer up. On a shallow stack the copy
 * runs off the end, and the page fault that stops it costs the target more than a probe's trap. So
 * a thread gets a few more events with smaller snapshots, each filtered to the stack pointers from
 * which it reaches past the outermost frame but not past the end. The ordinary event takes all
 * other stack pointers, so every hit makes exactly one sample, and it holds the whole stack.
 *
 * The filters are inherited, and must not match a descendant's stack that has another base. Those
 * of the main stack fit a forked child, and randomization keeps a new program out of their range.
 * Any other stack's memory may be used again, so its filters name the thread too. */
#pragma once

#include "base/memory.h"

#include <stdbool.h>
#include <stdint.h>

struct stack_bounds {
    uint64_t shallowest; /* where the frames are likely to begin */
    uint64_t base;       /* no frame lies above this */
    uint64_t end;        /* the memory from `base` to here can be read without a fault */
    int32_t only_thread; /* if they hold for no other; else 0 */
};

/* False if they cannot be known, or are of no use. */
bool find_stack_bounds(int32_t pid, int32_t tid, struct stack_bounds *bounds);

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

/* Event filters for stack pointers in the range, and for all others. The caller frees them. */
char *filter_inside(struct stack_range range) NEVER_NULL;
char *filter_outside(struct stack_range range) NEVER_NULL;
