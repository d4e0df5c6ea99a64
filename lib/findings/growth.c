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
    double net = (double)row->site->held.bytes * (1 - row->judgement.replaced_share);
    double young = fmax(net - climb->total, 0);
    double rest = to_seconds(activity_between(activity, climb->stop, activity->last));
    double step = climb->gained / (double)climb->rises;
    return climb->grown + fmin(young, YOUNG_LEAK_FACTOR * row->bytes_per_second * rest + step);
}

static double marks_until(const struct findings *findings, nanoseconds time)
{
    return (double)history_held_at(findings->marks, time).blocks;
}

static double bytes_per_cycle(const struct findings *findings, const struct site_row *row)
{
    if (findings->growth.cycles_are_given)
        return bytes_leaked(findings, row) / (double)findings->growth.cycles;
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

void measure_rates(const struct findings *findings, struct site_row *row)
{
    if (row->verdict == VERDICT_LEAK) {
        row->bytes_per_second = bytes_per_second(&row->judgement.climb);
        row->bytes_per_cycle = bytes_per_cycle(findings, row);
        return;
    }
    row->bytes_per_second = row->verdict == VERDICT_UNDECIDED ? NAN : 0;
    row->bytes_per_cycle = findings->growth.cycles > 0 ? row->bytes_per_second : NAN;
}

void call_it_a_leak(const struct findings *findings, struct site_row *row, struct holding gained,
                    enum sign sign)
{
    nanoseconds from = findings->window.from;
    nanoseconds to = findings->trace.saw_end ? findings->activity->last : findings->window.to;
    row->judgement.replaced_share = 0;
    row->judgement.climb = (struct climb){.shape = SHAPE_GROWING,
                                          .start = from,
                                          .since = from,
                                          .stop = MAX(from, to),
                                          .rises = gained.blocks,
                                          .blocks = gained.blocks,
                                          .gained = (double)gained.bytes,
                                          .grown = (double)gained.bytes,
                                          .total = (double)row->site->held.bytes};
    row->runtime = NULL;
    site_row_note(row, sign);
}

void add_up_growth(struct findings *findings)
{
    struct growth *growth = &findings->growth;
    ARRAY_FOR_EACH(finding, &findings->list)
        growth->findings[finding->verdict]++;
    growth->bytes_per_second = findings->trace.has_times ? 0 : NAN;
    growth->bytes_per_cycle = growth->cycles > 0 ? growth->bytes_per_second : NAN;
    ARRAY_FOR_EACH(row, &findings->sites) {
        growth->sites[row->verdict]++;
        growth->held[row->verdict].bytes += row->site->held.bytes;
        growth->held[row->verdict].blocks += row->site->held.blocks;
        if (row->verdict == VERDICT_LEAK) {
            growth->bytes_per_second += row->bytes_per_second;
            growth->bytes_per_cycle += row->bytes_per_cycle;
        }
    }
}
