#include "findings/growth.h"

#include "findings/verdict/thresholds.h"

#include <math.h>

static double bytes_per_second(const struct climb *climb)
{
    return climb->stop > climb->since ? climb->gained / to_seconds(climb->stop - climb->since) : 0;
}

/* The curve leaves out the youngest blocks, of which the leak has its share. */
static double bytes_leaked(const struct findings *findings, const struct site_row *row)
{
    const struct climb *climb = &row->judgement.climb;
    const struct activity *activity = findings->activity;
    double young = fmax((double)row->site->held.bytes - climb->total, 0);
    double rest = to_seconds(activity_between(activity, climb->stop, activity->last));
    double step = climb->gained / (double)climb->rises;
    return climb->grown + fmin(young, YOUNG_LEAK_FACTOR * row->bytes_per_second * rest + step);
}

static double marks_until(const struct findings *findings, nanoseconds time)
{
    return (double)history_held_at(findings->marks, time).blocks;
}

static double bytes_per_cycle(const struct findings *findings, const struct site_row *row,
                              uint64_t cycles)
{
    if (cycles > 0)
        return bytes_leaked(findings, row) / (double)cycles;
    double marks = (double)history_total(findings->marks);
    if (marks == 0)
        return NAN;

    /* A leak that began late, or with a warm-up, is measured over its own cycles. */
    const struct climb *climb = &row->judgement.climb;
    double overall = bytes_leaked(findings, row) / marks;
    double before = marks_until(findings, climb->start);
    double during = marks_until(findings, climb->stop) - marks_until(findings, climb->since);
    bool is_late = before > 1 + LATE_START_SHARE * marks &&
                   before > LATE_START_RISES * marks / (double)climb->rises;
    if (!(is_late || climb->has_big_step) || during <= 0)
        return overall;
    double own = climb->gained / during;
    return fabs(own - overall) > SAME_RATE_SHARE * own ? own : overall;
}

static void measure_site(const struct findings *findings, struct site_row *row, uint64_t cycles)
{
    if (row->verdict == VERDICT_LEAK) {
        row->bytes_per_second = bytes_per_second(&row->judgement.climb);
        row->bytes_per_cycle = bytes_per_cycle(findings, row, cycles);
        return;
    }
    row->bytes_per_second = row->verdict == VERDICT_UNDECIDED ? NAN : 0;
    row->bytes_per_cycle = findings->growth.cycles > 0 ? row->bytes_per_second : NAN;
}

/* From when the leaks were under way; without any, over the later half, to leave out start-up. */
static nanoseconds start_of_comparison(const struct findings *findings)
{
    const struct activity *activity = findings->activity;
    nanoseconds start = UINT64_MAX;
    ARRAY_FOR_EACH(row, &findings->sites)
        if (row->verdict == VERDICT_LEAK)
            start = MIN(start, row->judgement.climb.since);
    return start != UINT64_MAX ? start
                               : activity->first + (findings->window.to - activity->first) / 2;
}

static double leaked_between(const struct site_row *row, nanoseconds from, nanoseconds to)
{
    const struct climb *climb = &row->judgement.climb;
    from = MAX(from, climb->start);
    to = MIN(to, climb->stop);
    return to > from ? row->bytes_per_second * to_seconds(to - from) : 0;
}

static void compare_with_rss(struct findings *findings)
{
    const struct history *rss = findings->rss;
    struct growth *growth = &findings->growth;
    growth->rss_bytes = growth->rss_share = NAN;
    size_t first = ARRAY_COUNT_UP_TO(&rss->points, time, start_of_comparison(findings));
    size_t end = rss->points.count;
    while (end > 0 && rss->points.items[end - 1].held.bytes == 0)
        end--; /* the process has ended */
    if (!findings->resource.has_sizes || first + 1 >= end)
        return;

    const struct history_point *from = &rss->points.items[first];
    const struct history_point *to = &rss->points.items[end - 1];
    growth->rss_bytes = (double)to->held.bytes - (double)from->held.bytes;
    double leaked = 0;
    ARRAY_FOR_EACH(row, &findings->sites)
        if (row->verdict == VERDICT_LEAK)
            leaked += leaked_between(row, from->time, to->time);
    if (growth->rss_bytes > 0)
        growth->rss_share = leaked / growth->rss_bytes;
}

/* What was released as the trace ended and had been held until then; else 0. */
static uint64_t freed_at_the_end(const struct findings *findings)
{
    double active = (double)activity_length(findings->activity);
    uint64_t level = 0;                /* as the last quarter began, and then as it went on */
    uint64_t lowest_late = UINT64_MAX; /* before the last tenth */
    uint64_t highest_last = 0;
    ARRAY_FOR_EACH(point, &findings->timeline->points) {
        double clock = (double)activity_clock(findings->activity, point->time);
        if (clock >= (1 - BRIEF_SHARE) * active)
            highest_last = MAX(highest_last, MAX(level, point->held.bytes));
        else if (clock >= (1 - LATE_SHARE) * active)
            lowest_late = MIN(lowest_late, point->least_bytes);
        if (clock >= (1 - LATE_SHARE) * active && highest_last == 0)
            lowest_late = MIN(lowest_late, level);
        level = point->held.bytes;
    }
    /* A collector's sawtooth ends no lower than it has often been. */
    uint64_t least_worth_telling = findings->resource.has_sizes ? HOARD_BYTES : HOARD_HANDLES;
    if (level >= lowest_late ||
        highest_last < level + MAX((uint64_t)(HOARD_SHARE * (double)findings->totals.peak_bytes),
                                   least_worth_telling))
        return 0;
    return highest_last - level;
}

void measure_growth(struct findings *findings, uint64_t cycles)
{
    struct growth *growth = &findings->growth;
    growth->cycles = cycles ?: history_total(findings->marks);
    growth->bytes_per_second = findings->trace.has_times ? 0 : NAN;
    growth->bytes_per_cycle = growth->cycles > 0 ? growth->bytes_per_second : NAN;
    ARRAY_FOR_EACH(row, &findings->sites) {
        measure_site(findings, row, cycles);
        growth->sites[row->verdict]++;
        growth->held[row->verdict].bytes += row->site->held.bytes;
        growth->held[row->verdict].blocks += row->site->held.blocks;
        if (row->verdict == VERDICT_LEAK) {
            growth->bytes_per_second += row->bytes_per_second;
            growth->bytes_per_cycle += row->bytes_per_cycle;
        }
    }
    compare_with_rss(findings);
    growth->freed_at_the_end = findings->window.ends_early ? 0 : freed_at_the_end(findings);
}
