#include "report/words/trust.h"

#include "base/text.h"

#include <math.h>

/* The target comes first, even if only its children allocate. */
static void describe_processes(const struct findings *findings, char **line)
{
    const struct overview *overview = &findings->overview;
    struct process_row first = {.pid = overview->target_pid, .name = overview->target_name};
    if (!first.name && findings->processes.count > 0)
        first = findings->processes.items[0];
    if (!first.name)
        return;
    AUTO_FREE char *name = text_printable(first.name);
    must_append(line, "", "%s (%d)", name, first.pid ?: first.first_tid);
    size_t more = 0;
    ARRAY_FOR_EACH(process, &findings->processes)
        more += process->pid != first.pid;
    if (more > 0)
        must_append(line, " ", "and %zu more process%s", more, more > 1 ? "es" : "");
}

char *describe_trust(const struct findings *findings)
{
    const struct trace_summary *trace = &findings->trace;
    char *line = NULL;
    describe_processes(findings, &line);
    if (!findings->resource.is_heap) {
        AUTO_FREE char *name = text_printable(findings->resource.name);
        must_append(&line, "  ", "resource %s", name);
    }
    if (trace->has_times)
        must_append(&line, "  ", "%s", format_duration(findings->trace.duration).text);
    must_append(&line, "  ", "%s event%s", format_count(trace->events).text, plural(trace->events));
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
    must_append(&line, ", ", "%.0f%% of stacks complete",
                floor(100 * findings->stacks.complete_share));
    return line;
}
