#include "report/words/caveat.h"

#include "findings/verdict/thresholds.h"
#include "report/words/engine_advice.h"

#include <inttypes.h>

static bool needs_more_time(const struct findings *findings)
{
    ARRAY_FOR_EACH(finding, &findings->list)
        if (time_may_decide(finding))
            return true;
    return false;
}

static char *say_how_long(const struct findings *findings, nanoseconds length, bool has_collector)
{
    static const uint64_t round_minutes[] = {1, 2, 5, 10, 20, 30, 60};
    uint64_t wanted = MAX(length / SECOND * LONGER_FACTOR, has_collector ? COLLECTOR_SECONDS : 0);
    uint64_t minutes = (wanted + 3599) / 3600 * 60;
    for (size_t i = COUNT_OF(round_minutes); i-- > 0;)
        if (60 * round_minutes[i] >= wanted)
            minutes = round_minutes[i];
    return must_format(findings->trace.saw_end ? "give it work for %" PRIu64 " min"
                                               : "record for %" PRIu64 " min",
                       minutes);
}

char *advise_on_length(const struct findings *findings)
{
    if (!findings->trace.has_times || findings->list.count == 0)
        return NULL;
    const struct finding *first = findings->list.items;
    nanoseconds active = activity_length(findings->activity);
    nanoseconds length =
        MAX(findings->window.to - findings->window.from, change_interval(&findings->scan.change));
    bool has_collector = engine_collects_late(findings->overview.engine);
    const char *twin =
        has_collector ? "a filling cache or garbage that awaits collection" : "a filling cache";
    AUTO_FREE char *remedy = say_how_long(findings, length, has_collector);

    /* No cache loses its blocks. */
    bool leaks = first->verdict == VERDICT_LEAK && !first->reach.keeps_losing;
    if (leaks && active < SHORT_ACTIVITY)
        return must_format("The program was at work for only %s, and in so short a time start-up "
                           "looks like a leak; %s.",
                           format_duration(active).text, remedy);
    if (leaks && first->frees == 0 && length < SHORT_TRACE && !findings->trace.saw_end)
        return must_format("In only %s, %s would look the same; to be sure, %s.",
                           format_duration(length).text, twin, remedy);
    if (!needs_more_time(findings))
        return NULL;
    return must_format("For what is undecided, %s is too short to tell a leak from %s; %s.",
                       format_duration(length).text, twin, remedy);
}
