#include "findings/sampled/estimate.h"

#include "findings/verdict/thresholds.h"

#define SIGMAS 1.96
#define MISSED_INTERVALS 3 /* exp(-3) is 0.05 */

void estimate_add_block(struct estimate *estimate, uint64_t interval, uint64_t size)
{
    double weight = sample_weight(interval, size);
    double others = (weight - 1) * (double)size;
    estimate_add(estimate,
                 &(struct estimate){1, (double)size, others, others * weight * (double)size});
}

void estimate_add(struct estimate *sum, const struct estimate *more)
{
    sum->samples += more->samples;
    sum->seen += more->seen;
    sum->others += more->others;
    sum->variance += more->variance;
}

bool estimate_is_nearly_exact(const struct estimate *estimate)
{
    return estimate->others < NEARLY_EXACT_SHARE * estimate->seen;
}

/* By Wilson and Hilferty's cube root. */
static double gamma_quantile(double shape, double sigmas)
{
    double spread = 1 / (9 * shape);
    return shape * pow(fmax(1 - spread + sigmas * sqrt(spread), 0), 3);
}

static uint64_t to_bytes(double bytes)
{
    return (uint64_t)fmin(round(bytes), 0x1p62);
}

/* Few samples are skewed, and a normal interval would too often end below the truth. So the others
 * are taken for a Poisson count of equal pieces with the same mean and variance, and get Jeffreys'
 * interval for that, which adds half a sample's worth. Since they are whole blocks, it also reaches
 * half a block further each way. */
struct interval estimate_interval(const struct estimate *estimate, uint64_t bytes)
{
    if (estimate->others < 1)
        return (struct interval){bytes, bytes};
    double piece = estimate->variance / estimate->others;
    double unseen_share = estimate->others / (estimate->seen + estimate->others);
    double shape = estimate->others / piece + unseen_share / 2;
    double half_block = piece * (1 - unseen_share) / 2;
    uint64_t low =
        to_bytes(estimate->seen + fmax(piece * gamma_quantile(shape, -SIGMAS) - half_block, 0));
    uint64_t high = to_bytes(estimate->seen + piece * gamma_quantile(shape, SIGMAS) + half_block);
    return (struct interval){MIN(low, bytes), MAX(high, bytes)};
}

uint64_t bytes_that_may_be_missed(uint64_t interval)
{
    return MISSED_INTERVALS * interval;
}
