#include "report/words/hunt_words.h"

#include "findings/reach/between.h"
#include "report/scan/scan_headline.h"
#include "report/scan/scan_words.h"
#include "report/words/sampling_words.h"

#include <math.h>

#define NOTABLE_SLOWDOWN 1.2
#define LARGEST_SLOWDOWN 5 /* beyond that, too little of the time is the target's own to tell */

char *note_change(const struct findings *findings)
{
    const struct scan_change *change = &findings->scan.change;
    nanoseconds interval = change_interval(change);
    if (interval == 0)
        return NULL;
    char *note =
        change->after.result.is_traced_only
            ? must_format(
                  "Over %s: %s of private memory.", format_duration(interval).text,
                  format_growth(change_of_private_memory(change) / to_seconds(interval)).text)
            : describe_scan_growth(&change->after.result);
    AUTO_FREE char *missing = NULL;
    if (change->ended > 0)
        must_append(&missing, "", "%zu that ended", change->ended);
    if (change->unscanned > 0)
        must_append(&missing, ", and ", "%zu whose heap could not be scanned twice",
                    change->unscanned);
    if (missing)
        must_append(&note, " ", "Of the processes, that leaves out %s.", missing);
    return note;
}

char *note_batch(const struct findings *findings)
{
    for (size_t i = 0; i < findings->growth.findings[VERDICT_LEAK]; i++) {
        const struct finding *finding = &findings->list.items[i];
        nanoseconds time = time_of_batch(&findings->scan, finding);
        if (time == 0)
            continue;
        AUTO_FREE char *name = describe_holder(finding->reach.holder);
        return must_format("#%zu is probably a batch, or garbage that awaits collection, unless "
                           "the load is new: %s gathered all that it has in the last %s of a "
                           "process that is %s old.",
                           i + 1, name, format_duration(time).text,
                           format_duration(finding->reach.age).text);
    }
    return NULL;
}

char *describe_slowdown(double factor)
{
    if (factor >= LARGEST_SLOWDOWN + 0.5)
        return must_format("more than %d times slower", LARGEST_SLOWDOWN);
    return factor < 1.75 ? must_format("about %.0f%% slower", 10 * round(10 * (factor - 1)))
                         : must_format("about %.0f times slower", factor);
}

char *note_cost(const struct findings *findings)
{
    const struct tracing_cost *cost = &findings->overview.cost;
    if (cost->slowdown < NOTABLE_SLOWDOWN)
        return NULL;
    AUTO_FREE char *slower = describe_slowdown(cost->slowdown);
    char *note = must_format("The target was %s while traced", slower);
    if (cost->cut_tracing_short)
        must_append(&note, ", ", "so tracing stopped after %s%s",
                    format_duration(findings->trace.duration).text,
                    findings->scan.change.outlasts_trace ? " and the hunt leaned on the scans"
                                                         : "");
    must_append(&note, "", "%s.",
                findings->growth.findings[VERDICT_LEAK] > 0
                    ? "; at full speed it may leak that much faster"
                    : "");
    if (!cost->is_of_births && findings->overview.heap_is_traced)
        must_append(&note, " ", "To watch it for longer, %s.",
                    advise_on_cost(&findings->trace.sampling));
    return note;
}
