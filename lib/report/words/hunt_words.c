#include "report/words/hunt_words.h"

#include "report/words/sampling_words.h"

#include <math.h>

#define NOTABLE_SLOWDOWN 1.2
#define LARGEST_SLOWDOWN 5 /* beyond that, too little of the time is the target's own to tell */

char *note_left_out(const struct findings *findings)
{
    const struct scan_change *change = &findings->scan.change;
    AUTO_FREE char *missing = NULL;
    if (change->ended > 0)
        must_append(&missing, "", "%zu that ended", change->ended);
    if (change->unscanned > 0)
        must_append(&missing, ", and ", "%zu whose heap could not be scanned twice",
                    change->unscanned);
    return missing && change_interval(change) > 0
               ? must_format("Of the processes, comparing the scans leaves out %s.", missing)
               : NULL;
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
                findings->conclusion.has_leak && !findings->scan.change.outlasts_trace
                    ? "; at full speed it may leak that much faster"
                    : "");
    if (!cost->is_of_births && findings->overview.heap_is_traced)
        must_append(&note, " ", "To watch it for longer, %s.",
                    advise_on_cost(&findings->trace.sampling));
    return note;
}
