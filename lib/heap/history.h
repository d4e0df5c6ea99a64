/* What was held over time, in bounded space. Time is cut into buckets of one width, which doubles
 * whenever there would be too many. Only buckets in which something changed are kept, so idle
 * time costs no resolution. */
#pragma once

#include "base/array.h"
#include "base/units.h"

struct holding {
    uint64_t bytes, blocks;
};

static inline struct holding holding_plus(struct holding a, struct holding b)
{
    return (struct holding){a.bytes + b.bytes, a.blocks + b.blocks};
}

static inline struct holding holding_less(struct holding a, struct holding b)
{
    return (struct holding){a.bytes - b.bytes, a.blocks - b.blocks};
}

struct history_point {
    nanoseconds time;     /* of the last change in the bucket */
    struct holding held;  /* after that change */
    uint64_t least_bytes; /* after any change in the bucket */
};

/* All zeros is empty. */
struct history {
    ARRAY(struct history_point) points;
    nanoseconds first_time; /* of the first change */
    unsigned width_bits;    /* a bucket is 2^width_bits nanoseconds wide */
};

void history_add_point(struct history *history, size_t max_points, struct history_point point);

/* Times must not decrease. */
static inline void history_record(struct history *history, size_t max_points, nanoseconds time,
                                  struct holding held)
{
    if (history->points.count > 0) {
        /* Member by member: building a whole point and copying it stalls the processor. */
        struct history_point *last = ARRAY_LAST(&history->points);
        if ((last->time ^ time) >> history->width_bits == 0) {
            last->time = time;
            last->held.bytes = held.bytes;
            last->held.blocks = held.blocks;
            last->least_bytes = MIN(last->least_bytes, held.bytes);
            return;
        }
    }
    history_add_point(history, max_points, (struct history_point){time, held, held.bytes});
}

/* As of the latest point at or before `time`; nothing before the first. */
struct holding history_held_at(const struct history *history, nanoseconds time);

/* Enough to take a history back to an earlier moment. */
struct history_mark {
    bool is_empty;
    struct history_point last; /* zeros if it is empty */
};

static inline struct history_mark history_mark(const struct history *history)
{
    if (history->points.count == 0)
        return (struct history_mark){.is_empty = true};
    return (struct history_mark){.last = *ARRAY_LAST(&history->points)};
}

/* A history may count events instead, in `blocks`. */
static inline uint64_t history_total(const struct history *history)
{
    return history_mark(history).last.held.blocks;
}

static inline void history_count(struct history *history, size_t max_points, nanoseconds time)
{
    history_record(history, max_points, time,
                   (struct holding){.blocks = history_total(history) + 1});
}

/* The buckets stay as wide as they have become since. */
void history_go_back(struct history *history, struct history_mark mark);
/* Drops the points after `time`. */
void history_cut(struct history *history, nanoseconds time);

/* What they held together, in up to `max_points`. The caller owns it. */
struct history history_sum(const struct history *const *histories, size_t count, size_t max_points);

void history_deinit(struct history *history);
