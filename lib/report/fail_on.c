#include "report/fail_on.h"

#include "base/span.h"

typedef void speaker(const char *format, ...) PRINTF_LIKE(1, 2);

struct error *fail_on_parse(struct fail_on *conditions, const char *list)
{
    struct span rest = span_of(list);
    do {
        struct span name = span_trim(span_take_until(&rest, ','));
        if (span_equals(name, "leak"))
            conditions->leak = true;
        else if (span_equals(name, "loss"))
            conditions->loss = true;
        else if (span_equals(name, "unreachable"))
            conditions->unreachable = true;
        else
            return error_new("--fail-on takes leak, loss and unreachable, not `%.*s`",
                             SPAN_ARGUMENTS(name));
    } while (!span_is_empty(rest));
    return NULL;
}

static bool has_leak(const struct subject *subject, speaker *say)
{
    const struct findings *findings = subject->findings;
    const size_t sites = findings ? findings->growth.sites[VERDICT_LEAK] : 0;
    if (sites > 0)
        say("--fail-on leak: %zu site%s", sites, sites == 1 ? " leaks" : "s leak");
    else if (subject->conclusion->has_leak)
        say("--fail-on leak: blocks piled up between the scans");
    else if (change_falls_short(subject->change))
        say("warning: --fail-on leak: a scan is missing or partial, and may have missed a leak");
    else if (subject->conclusion->ground == GROUND_NO_TIMES)
        say("warning: --fail-on leak: without times no site can be called a leak");
    return subject->conclusion->has_leak;
}

static bool has_loss(const struct trace_summary *trace, speaker *say)
{
    const char *loss = !trace                 ? "there is no trace"
                       : trace->truncated     ? "the trace is cut short"
                       : trace->lost > 0      ? "events were lost"
                       : trace->is_incomplete ? "the trace is incomplete"
                                              : NULL;
    if (loss)
        say("--fail-on loss: %s", loss);
    else if (!trace->loss_is_known)
        say("warning: --fail-on loss: this input cannot tell of loss; analyze perf.data itself");
    return loss != NULL;
}

static bool has_unreachable(const struct subject *subject, speaker *say)
{
    const struct heap_amount all = subject->change->latest.result.lost;
    const struct holding lost =
        subject->findings ? subject->findings->scan.lost : (struct holding){all.bytes, all.blocks};
    if (lost.blocks > 0)
        say("--fail-on unreachable: %s in %s block%s is lost",
            format_bytes((double)lost.bytes).text, format_count(lost.blocks).text,
            plural(lost.blocks));
    else if (change_falls_short(subject->change))
        say("warning: --fail-on unreachable: the scan is partial, and may have missed lost blocks");
    return lost.blocks > 0;
}

/* NULL if there is one. */
static const char *explain_lack_of_scan(const struct subject *subject)
{
    const struct findings *findings = subject->findings;
    if (!findings)
        return subject->change->latest.result.is_traced_only ? "this one cannot be walked" : NULL;
    return scan_summary_has_result(&findings->scan) ? NULL
           : !findings->resource.is_heap            ? "this report is of another resource"
           : findings->scan.is_past_window          ? "--to leaves it out"
           : subject->change->failures > 0
               ? "the recording's scan failed"
               : "the trace has none; make it with `perf-leak record --scan`";
}

struct error *fail_on_check(struct fail_on conditions, const struct subject *subject, speaker *say,
                            bool *fails)
{
    const char *lack = conditions.unreachable ? explain_lack_of_scan(subject) : NULL;
    if (lack)
        return error_new("--fail-on unreachable needs a scan of the heap, and %s", lack);
    if (conditions.leak && !subject->findings && subject->change->latest.result.is_traced_only)
        return error_new("--fail-on leak needs a trace, or a heap that can be walked");
    *fails = conditions.leak && has_leak(subject, say);
    *fails |=
        conditions.loss && has_loss(subject->findings ? &subject->findings->trace : NULL, say);
    *fails |= conditions.unreachable && has_unreachable(subject, say);
    return NULL;
}
