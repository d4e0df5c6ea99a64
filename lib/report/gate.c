#include "report/gate.h"

#include "base/span.h"
#include "findings/reach/between.h"

struct error *gate_parse(struct gate *gate, const char *list)
{
    struct span rest = span_of(list);
    do {
        struct span name = span_trim(span_take_until(&rest, ','));
        if (span_equals(name, "leak"))
            gate->fails_on_leak = true;
        else if (span_equals(name, "loss"))
            gate->fails_on_loss = true;
        else if (span_equals(name, "unreachable"))
            gate->fails_on_unreachable = true;
        else
            return error_new("--fail-on takes leak, loss and unreachable, not `%.*s`",
                             SPAN_ARGUMENTS(name));
    } while (!span_is_empty(rest));
    return NULL;
}

struct error *gate_check(struct gate gate, const struct findings *findings)
{
    const struct scan_summary *scan = &findings->scan;
    if (!gate.fails_on_unreachable || scan_summary_has_result(scan))
        return NULL;
    return error_new("--fail-on unreachable needs a scan of the heap, and %s",
                     !findings->resource.is_heap ? "this report is of another resource"
                     : scan->is_past_window      ? "--to leaves it out"
                     : scan->failures > 0
                         ? "the recording's scan failed"
                         : "the trace has none; make it with `perf-leak record --scan`");
}

static bool has_unreachable(const struct scan_summary *scan, void (*say)(const char *format, ...))
{
    if (scan->lost.blocks > 0)
        say("--fail-on unreachable: %s in %s block%s is lost",
            format_bytes((double)scan->lost.bytes).text, format_count(scan->lost.blocks).text,
            plural(scan->lost.blocks));
    else if (scan->merged.result.is_partial || scan->failures > 0)
        say("warning: --fail-on unreachable: the scan is partial, and may have missed lost blocks");
    return scan->lost.blocks > 0;
}

bool gate_fails(struct gate gate, const struct findings *findings,
                void (*say)(const char *format, ...))
{
    const struct trace_summary *trace = &findings->trace;
    size_t leaks = findings->growth.sites[VERDICT_LEAK];
    /* What is suppressed is lost between the scans too. */
    bool has_leaks = gate.fails_on_leak && (leaks > 0 || (findings->scan.unmatched.blocks > 0 &&
                                                          findings->suppressed.sites == 0 &&
                                                          scans_show_losses(&findings->scan)));
    const char *loss = trace->truncated       ? "the trace is cut short"
                       : trace->lost > 0      ? "events were lost"
                       : trace->is_incomplete ? "the trace is incomplete"
                                              : NULL;
    bool has_loss = gate.fails_on_loss && loss;
    if (has_leaks && leaks == 0)
        say("--fail-on leak: more was lost between the scans");
    else if (has_leaks)
        say("--fail-on leak: %zu site%s", leaks, leaks == 1 ? " leaks" : "s leak");
    else if (gate.fails_on_leak && scan_falls_short(&findings->scan))
        say("warning: --fail-on leak: a scan is missing or partial, and may have missed a leak");
    if (has_loss)
        say("--fail-on loss: %s", loss);
    else if (gate.fails_on_loss && !trace->loss_is_known)
        say("warning: --fail-on loss: this input cannot tell of loss; analyze perf.data itself");
    if (gate.fails_on_leak && !trace->has_times)
        say("warning: --fail-on leak: without times no site can be called a leak");
    bool has_lost_blocks = gate.fails_on_unreachable && has_unreachable(&findings->scan, say);
    return has_leaks || has_loss || has_lost_blocks;
}
