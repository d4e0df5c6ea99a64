/* How far the bytes that samples stand for may be from the truth. */
#pragma once

#include "base/sampling.h"

/* Of some unfreed blocks. All zeros is none, as in a trace that is not sampled. */
struct estimate {
    uint64_t samples;
    double seen;     /* their own bytes, which are certain */
    double others;   /* the bytes that they stand for besides */
    double variance; /* of that */
};

void estimate_add_block(struct estimate *estimate, uint64_t interval, uint64_t size);
void estimate_add(struct estimate *sum, const struct estimate *more);

/* Whether the blocks are so large that nearly all like them were sampled. */
bool estimate_is_nearly_exact(const struct estimate *estimate);

struct interval {
    uint64_t low, high;
};

/* It holds the true bytes 95 times in 100. `bytes` is what the report gives for them. */
struct interval estimate_interval(const struct estimate *estimate, uint64_t bytes);

/* So many bytes have no sample one time in 20. */
uint64_t bytes_that_may_be_missed(uint64_t interval);
