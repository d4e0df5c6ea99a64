/* Why memory that the program has freed is still resident, and what would return it. All figures
 * are resident bytes. What they leave of the free memory is the allocator's own overhead. */
#pragma once

#include "base/array.h"

/* The easiest first. Recordings keep these numbers. */
enum cure_kind {
    CURE_RELEASE, /* the allocator is told to give back what it can */
    CURE_THRESHOLD,
    CURE_DEFRAGMENT,
    CURE_FEWER_ARENAS,
    CURE_MOVE_PINS,
    CURE_KINDS
};

struct cure {
    const char *action; /* NULL if it does not fit */
    uint64_t bytes;     /* that it would return */
};

/* An arena, or all the slabs for one size. */
struct slack_place {
    uint64_t size; /* 0 for an arena */
    uint64_t arena;
    uint64_t bytes;
};

struct slack {
    bool is_known;       /* older recordings lack it */
    const char *keeper;  /* the allocator that has most of it, or NULL */
    uint64_t returnable; /* whole pages that no block needs */
    uint64_t pinned;     /* it shares a page or a slab with blocks in use */
    uint64_t cached;     /* kept for a thread */
    struct cure cures[CURE_KINDS];
    ARRAY(struct slack_place) places; /* an arena has the first two, and slabs the second */
};

void slack_add_place(struct slack *slack, struct slack_place place);
/* Of two cures of one kind that differ, the one that returns more stays. */
void slack_add(struct slack *sum, const struct slack *more);
/* Sorts the places, largest first, and keeps the parts within the resident free memory. */
void slack_settle(struct slack *slack, uint64_t free);

static inline uint64_t slack_overhead(const struct slack *slack, uint64_t free)
{
    return free - MIN(free, slack->returnable + slack->pinned + slack->cached);
}
