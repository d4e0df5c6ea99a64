/* What a block of a sampled trace stands for. If its chance was 1 in N, that is N blocks like it,
 * which makes every sum unbiased. */
#pragma once

#include "base/sampling.h"
#include "heap/heap.h"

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
