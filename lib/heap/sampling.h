/* Which blocks a trace has, where it does not have them all, and what each of them stands for.
 *
 * `record --sample` takes every byte that is asked for with the same small chance, and traces the
 * block that holds it. A block counts as one byte larger, so that an empty one has a chance too.
 * If its chance was 1 in N, it stands for N blocks like it. That makes every sum unbiased. */
#pragma once

#include "heap/heap.h"

#include <math.h>

/* All zeros is every block. */
struct sampling {
    uint64_t interval; /* the mean number of bytes from one sample to the next, or 0 */
    bool has_sizes;    /* else the next two are 0 */
    uint64_t smallest, largest;
};

#define LONGEST_INTERVAL (1024 * MIB)

static inline bool sampling_is_on(const struct sampling *sampling)
{
    return sampling->interval > 0 || sampling->has_sizes;
}

/* At least 1. */
static inline double sample_weight(uint64_t interval, uint64_t size)
{
    return interval == 0 ? 1 : -1 / expm1(-((double)size + 1) / (double)interval);
}

static inline struct holding sample_stands_for(uint64_t interval, const struct block *block)
{
    double others = sample_weight(interval, block->size) - 1;
    /* Rounding to the nearest would be a bias: this rounds up as often as the fraction says. */
    double dither = (double)(hash_mix(block->address, block->time) >> 11) * 0x1p-53;
    return (struct holding){block->size + (uint64_t)(others * (double)block->size + 0.5),
                            1 + (uint64_t)(others + dither)};
}

/* In whole numbers, and the same each time that it is asked. */
static inline struct holding stands_for(uint64_t interval, const struct block *block)
{
    return UNLIKELY(interval > 0) ? sample_stands_for(interval, block)
                                  : (struct holding){block->size, 1};
}
