#include "findings/overview/rss_trend.h"

#include "findings/verdict/thresholds.h"

#include <math.h>

struct readings {
    const struct history_point *first, *last;
};

/* A child brings along pages that it shares with its parent, and those are no growth. */
static double level_of(const struct history_point *reading)
{
    return (double)reading->held.bytes - (double)reading->held.blocks;
}

static double growth_of(struct readings readings)
{
    return level_of(readings.last) - level_of(readings.first);
}

/* The last reading that lies within this share of their time. */
static const struct history_point *reading_at(struct readings readings, double share)
{
    double span = (double)(readings.last->time - readings.first->time);
    const struct history_point *at = readings.first;
    while (at < readings.last && (double)(at[1].time - readings.first->time) <= share * span)
        at++;
    return at;
}

static bool rises_in_each_part(struct readings readings)
{
    for (int part = 0; part < RSS_PARTS; part++)
        if (level_of(reading_at(readings, (part + 1.0) / RSS_PARTS)) <=
            level_of(reading_at(readings, (double)part / RSS_PARTS)))
            return false;
    return true;
}

/* A sawtooth may end above where it began, but not above its early peaks. */
static bool grows(struct readings readings)
{
    double early = -INFINITY;
    const struct history_point *end = reading_at(readings, 1.0 / RSS_PARTS);
    for (const struct history_point *at = readings.first; at <= end; at++)
        early = fmax(early, level_of(at));
    double rise = level_of(readings.last) - early;
    return rise >= UNEXPLAINED_RSS || (rise >= STEADY_RSS && rises_in_each_part(readings));
}

static nanoseconds level_for(struct readings readings)
{
    const struct history_point *at = readings.first;
    while (level_of(at) < level_of(readings.last) - LEVEL_RSS_SHARE * growth_of(readings))
        at++;
    nanoseconds rest = readings.last->time - at->time;
    double span = (double)(readings.last->time - readings.first->time);
    return (double)rest > RSS_REST_SHARE * span ? rest : 0;
}

static double footprint(struct holding held)
{
    return (double)held.bytes + BLOCK_OVERHEAD * (double)held.blocks;
}

struct traced {
    double at_the_end, at_most;
};

/* A block may be filled long after it was allocated, so all since the window began count. */
static struct traced traced_until(const struct replay *replay, nanoseconds end)
{
    struct traced traced = {0};
    ARRAY_FOR_EACH(resource, &replay->resources) {
        const struct ledger *ledger = &(*resource)->ledger;
        if (!(*resource)->kind.has_sizes)
            continue;
        double held = footprint(history_held_at(&ledger->timeline, end));
        double most = held;
        ARRAY_FOR_EACH(point, &ledger->timeline.points)
            if (point->time <= end)
                most = fmax(most, footprint(point->held));
        traced.at_the_end += held;
        traced.at_most += most;
    }
    return traced;
}

static double replacing_older_blocks(const struct findings *findings)
{
    double bytes = 0;
    if (findings && findings->resource.has_sizes)
        ARRAY_FOR_EACH(finding, &findings->list)
            if (finding->judgement.reason == REASON_REPLACING ||
                finding->judgement.reason == REASON_MEMORY_IS_LEVEL ||
                finding->judgement.reason == REASON_LEVEL_BETWEEN_SCANS)
                bytes += footprint(holding_less(finding->held, finding->ended));
    return bytes;
}

/* The trace's readings cannot tell one kind of resident memory from another, but scans can. */
static enum rss_cause find_cause_in_scans(const struct scan_change *change, double enough)
{
    const struct scan_result *after = &change->after.result;
    if (change_interval(change) == 0)
        return RSS_UNEXPLAINED;
    double private = change_of_private_memory(change);
    if (private < enough && change_of(change, after->resident_per_second) - private >= enough)
        return RSS_FILES;
    return change_of(change, after->free_per_second) >= fmax(enough, EXPLAINED_RSS_SHARE * private)
               ? RSS_FREED
               : RSS_UNEXPLAINED;
}

static enum rss_cause find_cause(const struct replay *replay, const struct findings *findings,
                                 struct readings readings)
{
    double enough = EXPLAINED_RSS_SHARE * growth_of(readings);
    struct traced traced = traced_until(replay, readings.last->time);
    if (traced.at_the_end - replacing_older_blocks(findings) >= enough)
        return RSS_TRACED;
    enum rss_cause cause =
        findings ? find_cause_in_scans(&findings->scan.change, enough) : RSS_UNEXPLAINED;
    if (cause != RSS_UNEXPLAINED)
        return cause;
    /* The blocks that were not sampled may explain it. */
    if (replay->sampling.has_sizes ||
        UNSAMPLED_FACTOR * (double)replay->sampling.interval >= enough)
        return RSS_UNEXPLAINED;
    if (traced.at_most >= enough)
        return findings && findings->growth.freed_at_the_end > 0 ? RSS_TRACED : RSS_FREED;
    return replay->options.filter.has_size ? RSS_UNEXPLAINED : RSS_OUTSIDE;
}

struct rss_trend measure_rss_trend(const struct replay *replay, const struct findings *findings)
{
    const struct history *rss = &replay->rss;
    nanoseconds from = replay->options.filter.from;
    size_t first = from > 0 ? ARRAY_COUNT_UP_TO(&rss->points, time, from - 1) : 0;
    size_t end = rss->points.count;
    while (end > 0 && rss->points.items[end - 1].held.bytes == 0)
        end--; /* the process has ended */
    if (first + 1 >= end)
        return (struct rss_trend){0};

    struct readings readings = {&rss->points.items[first], &rss->points.items[end - 1]};
    const struct process *target = replay_find_process(replay, replay->first_pid);
    bool omits_start = from == 0 && target && target->began_in_trace;
    if (omits_start)
        readings.first = reading_at(readings, 0.5);
    nanoseconds span = readings.last->time - readings.first->time;
    if (span < SHORT_ACTIVITY || !grows(readings))
        return (struct rss_trend){0};
    return (struct rss_trend){find_cause(replay, findings, readings), growth_of(readings), span,
                              omits_start, level_for(readings)};
}
