#include "findings/verdict/rhythm.h"

#include "findings/verdict/thresholds.h"

#include <math.h>

enum {
    SLICES_PER_MOMENT = 256,
    MAX_SLICES = 1 << 21,
    MIN_PERIOD = 4, /* in slices; less is the rhythm of the slices themselves */
};

typedef ARRAY(uint32_t) slice_array;

void rhythm_init(struct rhythm *rhythm, nanoseconds start, nanoseconds stop, uint64_t count)
{
    size_t slices = MIN(MAX(count, 1), MAX_SLICES / SLICES_PER_MOMENT) * SLICES_PER_MOMENT;
    *rhythm = (struct rhythm){start, (stop - start) / slices + 1, slices,
                              must_alloc(slices / 64, sizeof *rhythm->bits)};
}

void rhythm_deinit(struct rhythm *rhythm)
{
    free(rhythm->bits);
}

static int compare_slices(const void *left, const void *right)
{
    return COMPARE(*(const uint32_t *)left, *(const uint32_t *)right);
}

/* A burst starts after a silence of more than `silence` slices. */
static void list_intervals(const slice_array *moments, uint32_t silence, slice_array *intervals)
{
    intervals->count = 0;
    uint32_t burst = moments->items[0];
    for (size_t i = 1; i < moments->count; i++) {
        if (moments->items[i] - moments->items[i - 1] > silence) {
            ARRAY_PUSH(intervals, moments->items[i] - burst);
            burst = moments->items[i];
        }
    }
}

/* In slices, or NAN. */
static double regular_interval(slice_array *intervals, uint32_t span)
{
    if (intervals->count < MIN_INTERVALS)
        return NAN;
    ARRAY_SORT(intervals, compare_slices);
    uint32_t median = intervals->items[intervals->count / 2];
    double tolerance = JITTER_SHARE(intervals->count) * median;
    double sum = 0;
    double regular = 0;
    ARRAY_FOR_EACH(interval, intervals) {
        if (fabs((double)*interval - median) <= tolerance) {
            sum += *interval;
            regular++;
        }
    }
    bool is_regular =
        regular >= REGULAR_SHARE * (double)intervals->count && sum >= REGULAR_TIME_SHARE * span;
    return is_regular && median >= MIN_PERIOD ? sum / regular : NAN;
}

double rhythm_period(const struct rhythm *rhythm)
{
    AUTO_FREE slice_array moments = {0};
    uint32_t longest_silence = 0;
    for (uint32_t word = 0; word < rhythm->slices / 64; word++) {
        for (uint64_t bits = rhythm->bits[word]; bits; bits &= bits - 1) {
            uint32_t slice = 64 * word + (uint32_t)__builtin_ctzll(bits);
            if (moments.count > 0)
                longest_silence = MAX(longest_silence, slice - *ARRAY_LAST(&moments));
            ARRAY_PUSH(&moments, slice);
        }
    }

    AUTO_FREE slice_array intervals = {0};
    double period = NAN;
    for (uint32_t silence = longest_silence / 2; silence >= MIN_PERIOD / 2 && isnan(period);
         silence /= 2) {
        list_intervals(&moments, silence, &intervals);
        period = regular_interval(&intervals, *ARRAY_LAST(&moments) - moments.items[0]);
    }
    return period * to_seconds(rhythm->slice);
}
