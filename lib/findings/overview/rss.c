#include "findings/overview/rss.h"

#include <math.h>

/* From when the leaks were under way; without any, over the later half, to leave out start-up. */
static nanoseconds start_of_comparison(const struct findings *findings)
{
    const struct window *window = &findings->window;
    nanoseconds start = UINT64_MAX;
    ARRAY_FOR_EACH(finding, &findings->list)
        if (finding->verdict == VERDICT_LEAK)
            start = MIN(start, finding->judgement.climb.since);
    return start != UINT64_MAX ? start : window->from + (window->to - window->from) / 2;
}

static double leaked_between(const struct finding *finding, nanoseconds from, nanoseconds to)
{
    const struct climb *climb = &finding->judgement.climb;
    from = MAX(from, climb->start);
    to = MIN(to, climb->stop);
    return to > from ? finding->bytes_per_second * to_seconds(to - from) : 0;
}

void compare_with_rss(struct findings *findings)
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
    growth->rss_since = from->time;
    growth->rss_bytes = (double)to->held.bytes - (double)from->held.bytes;
    double leaked = 0;
    ARRAY_FOR_EACH(finding, &findings->list)
        if (finding->verdict == VERDICT_LEAK)
            leaked += leaked_between(finding, from->time, to->time);
    if (growth->rss_bytes > 0)
        growth->rss_share = leaked / growth->rss_bytes;
}
