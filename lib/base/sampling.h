/* Which blocks a trace has, where it does not have them all.
 *
 * `record --sample` takes every byte that is asked for with the same small chance, and traces the
 * block that holds it. A block counts as one byte larger, so that an empty one has a chance too. */
#pragma once

#include "base/units.h"

#include <math.h>

#define LONGEST_INTERVAL (1024 * MIB)

/* All zeros is every block. */
struct sampling {
    uint64_t interval; /* the mean number of bytes from one sample to the next, or 0 */
    bool has_sizes;    /* else the next two are 0 */
    uint64_t smallest, largest;
};

static inline bool sampling_is_on(const struct sampling *sampling)
{
    return sampling->interval > 0 || sampling->has_sizes;
}

/* The N for which such a block has a chance of 1 in N. */
static inline double sample_weight(uint64_t interval, uint64_t size)
{
    return interval == 0 ? 1 : -1 / expm1(-((double)size + 1) / (double)interval);
}
