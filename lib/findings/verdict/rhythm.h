/* Finds the rhythm in a set of moments, given in any order, without keeping or sorting them. */
#pragma once

#include "base/array.h"
#include "base/units.h"

/* One bit for each slice of time, set if something happened in it. */
struct rhythm {
    nanoseconds start, slice;
    size_t slices;
    uint64_t *bits;
};

/* For about `count` moments from `start` to `stop`. */
void rhythm_init(struct rhythm *rhythm, nanoseconds start, nanoseconds stop, uint64_t count);
void rhythm_deinit(struct rhythm *rhythm);

/* Ignores a moment outside that time. */
static inline void rhythm_add(struct rhythm *rhythm, nanoseconds time)
{
    uint64_t slice = (time - rhythm->start) / rhythm->slice;
    if (time >= rhythm->start && slice < rhythm->slices)
        rhythm->bits[slice / 64] |= UINT64_C(1) << slice % 64;
}

/* The seconds from one burst to the next, or NAN if they are not regular. Where rhythms nest, it
 * is the slowest. */
double rhythm_period(const struct rhythm *rhythm);
