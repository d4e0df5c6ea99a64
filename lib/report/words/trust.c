#include "report/words/trust.h"

#include "base/text.h"

#include <math.h>

char *describe_trust(const struct findings *findings)
{
    const struct trace_summary *trace = &findings->trace;
    char *line = NULL;
    if (!findings->resource.is_heap) {
        AUTO_FREE char *name = text_printable(findings->resource.name);
        must_append(&line, "", "Resource %s.", name);
    }
    must_append(&line, " ", "Traced");
    if (trace->has_times)
        must_append(&line, " ", "for %s", format_duration(findings->trace.duration).text);
    if (findings->processes.count > 1)
        must_append(&line, " ", "in %zu processes", findings->processes.count);
    must_append(&line, ": ", "%s event%s", format_count(trace->events).text, plural(trace->events));
    if (trace->lost > 0)
        must_append(&line, ", ", "%s LOST", format_count(trace->lost).text);
    else
        must_append(&line, ", ", "%s", trace->loss_is_known ? "none lost" : "loss unknown");
    if (trace->sampling.interval > 0)
        must_append(&line, ", ", "SAMPLED");
    if (trace->truncated)
        must_append(&line, ", ", "CUT SHORT");
    if (findings->trace.is_incomplete)
        must_append(&line, ", ", "INCOMPLETE");
    must_append(&line, ", ", "%.0f%% of stacks complete.",
                floor(100 * findings->stacks.complete_share));
    return line;
}
