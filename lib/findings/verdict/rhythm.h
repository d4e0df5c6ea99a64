/* Finds the rhythm in a set of moments, given in any order, without keeping or sorting them. */
#pragma once

#include "base/array.h"
#include "base/units.h"

/* One bit for each slice of time, set if something happened in it. */
struct beats {
    nanoseconds start, slice;
    size_t slices;
    uint64_t *bits;
};

/* For about `count` moments from `start` to `stop`. */
void beats_init(struct beats *beats, nanoseconds start, nanoseconds stop, uint64_t count);
void beats_deinit(struct beats *beats);

/* Ignores a moment outside that time. */
static inline void beats_add(struct beats *beats, nanoseconds time)
{
    uint64_t slice = (time - beats->start) / beats->slice;
    if (time >= beats->start && slice < beats->slices)
        beats->bits[slice / 64] |= UINT64_C(1) << slice % 64;
}

/* The seconds from one burst to the next, or NAN if they are not regular. Where rhythms nest, it
 * is the slowest. */
double beats_period(const struct beats *beats);
