#include "account/trend.h"

#include "account/thresholds.h"

#include <math.h>

enum {
    THIRDS = 3
};

struct extremes {
    struct level lows[THIRDS];
    double early_peak, deepest_fall;
};

/* A third without a reading has the level that it began with. */
static struct extremes find_extremes(const struct level *levels, size_t count)
{
    const double span = (double)(levels[count - 1].time - levels[0].time);
    struct extremes found = {.lows = {levels[0]}};
    double peak = levels[0].bytes;
    size_t third = 0;
    for (const struct level *at = levels; at < levels + count; at++) {
        const size_t own = (size_t)(THIRDS * (double)(at->time - levels[0].time) / span);
        while (third < MIN(own, THIRDS - 1)) {
            third++;
            found.lows[third] = third < own && third < THIRDS - 1 ? at[-1] : *at;
        }
        if (at->bytes < found.lows[third].bytes)
            found.lows[third] = *at;
        peak = fmax(peak, at->bytes);
        found.early_peak = third == 0 ? peak : found.early_peak;
        found.deepest_fall = fmax(found.deepest_fall, peak - at->bytes);
    }
    return found;
}

static nanoseconds time_level(const struct level *levels, size_t count)
{
    const struct level *last = &levels[count - 1];
    const struct level *at = levels;
    while (at < last && at->bytes < last->bytes - MINOR_SHARE * (last->bytes - levels[0].bytes))
        at++;
    return last->time - at->time;
}

static enum direction find_direction(const struct memory_trend *trend, const struct extremes *found,
                                     double last)
{
    const double first_half = found->lows[1].bytes - found->lows[0].bytes;
    const double second_half = found->lows[2].bytes - found->lows[1].bytes;
    const double rise = first_half + second_half;
    const bool lows_rise =
        rise >= trend->hidden * 2 / THIRDS && fmin(first_half, second_half) >= STEADY_SHARE * rise;
    if (!lows_rise && last - found->early_peak < fmax(STEP_BYTES, found->deepest_fall))
        return DIRECTION_LEVEL;
    if (!trend->swings && (double)trend->level_for > LEVELLED_SHARE * (double)trend->span)
        return DIRECTION_LEVELLED;
    return lows_rise ? DIRECTION_RISING : DIRECTION_UNEVEN;
}

struct memory_trend trend_of(const struct level *levels, size_t count)
{
    if (count <= THIRDS || levels[count - 1].time - levels[0].time < SHORT_ACTIVITY)
        return (struct memory_trend){0};
    const struct extremes found = find_extremes(levels, count);
    const double gain = levels[count - 1].bytes - levels[0].bytes;
    struct memory_trend trend = {
        .span = levels[count - 1].time - levels[0].time,
        .level_for = time_level(levels, count),
        .swings = found.deepest_fall >= fmax(STEP_BYTES, SWING_SHARE * fabs(gain)) &&
                  found.deepest_fall > -gain + STEP_BYTES,
        .hidden = fmax(STRAY_BYTES, THIRDS / 2.0 * (found.deepest_fall + fmin(gain, 0)))};
    trend.direction = find_direction(&trend, &found, levels[count - 1].bytes);
    trend.per_second = gain / to_seconds(trend.span);
    if (trend.swings && trend.direction == DIRECTION_RISING)
        trend.per_second = (found.lows[2].bytes - found.lows[0].bytes) /
                           to_seconds(found.lows[2].time - found.lows[0].time);
    else if (trend.swings && trend.direction == DIRECTION_LEVEL)
        trend.per_second = 0;
    return trend;
}
