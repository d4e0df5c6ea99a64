#include "hunt_report.h"

#include "base/io/output.h"
#include "command.h"
#include "findings/reach/between.h"
#include "report/scan/scan_json.h"
#include "report/scan/scan_text.h"

#include <signal.h>

static struct error *take_error(struct error **error)
{
    struct error *taken = *error;
    *error = NULL;
    return taken;
}

bool can_report_scans_alone(const struct report_request *request)
{
    return request->format == report_find_format("text") ||
           request->format == report_find_format("json");
}

static bool scans_fail(struct gate gate, const struct scan_summary *summary,
                       const struct scan_result *result)
{
    bool leaks = gate.fails_on_leak && scans_show_losses(summary);
    bool has_lost_blocks = gate.fails_on_unreachable && result->lost.blocks > 0;
    if (leaks)
        say("--fail-on leak: more was lost between the scans");
    else if (gate.fails_on_leak)
        say("warning: --fail-on leak: without a trace, only lost blocks can be called a leak");
    if (has_lost_blocks)
        say("--fail-on unreachable: %s is lost", format_bytes((double)result->lost.bytes).text);
    if (gate.fails_on_loss)
        say("--fail-on loss: there is no trace");
    return leaks || has_lost_blocks || gate.fails_on_loss;
}

/* The last scans with their rates, or else the first. */
static struct scan_result *sum_up_scans(struct hunt_scans *scans, struct scan_summary *summary)
{
    compare_stored_scans(&scans->list, &(struct number_set){0}, &summary->change);
    if (change_interval(&summary->change) > 0)
        return &summary->change.after.result;
    AUTO_FREE scan_list firsts = {0};
    for (size_t i = 0; i < scans->first_count; i++)
        ARRAY_PUSH(&firsts, &scans->list.items[i]);
    merge_listed_scans(&firsts, &summary->merged);
    return &summary->merged.result;
}

static struct error *write_scans(const struct scan_result *result,
                                 const struct report_request *request)
{
    say_warnings(&result->warnings);
    struct output output;
    TRY(output_open(&output, request->output));
    if (request->format == report_find_format("json"))
        write_untraced_json(output.stream, result);
    else
        write_scan_text(output.stream, result, 0);
    return output_close(&output, NULL);
}

static struct error *report_scans(struct hunt *hunt, const struct report_request *request,
                                  struct gate gate, bool *fails)
{
    const char *reason = hunt->tracing_failure->message;
    const char *obstacle = hunt->scans.missing.count > 0 ? hunt->scans.missing.items->reason : NULL;
    if (!hunt_scans_have_heap(&hunt->scans) && obstacle)
        return error_new("cannot trace: %s. Nor scan: %s", reason, obstacle);
    if (!hunt_scans_have_heap(&hunt->scans) || !can_report_scans_alone(request))
        return take_error(&hunt->tracing_failure);

    struct scan_summary summary = {0};
    struct scan_result *result = sum_up_scans(&hunt->scans, &summary);
    warnings_add(&result->warnings, "there is no trace%s, so no stacks: %s",
                 hunt->options.keep ? " to keep" : "", reason);
    if (obstacle)
        warnings_add(&result->warnings, "not every heap was scanned: %s", obstacle);
    struct error *error = write_scans(result, request);
    *fails = !error && scans_fail(gate, &summary, result);
    scan_change_deinit(&summary.change);
    merged_scan_deinit(&summary.merged);
    return error;
}

static struct error *report_trace(struct hunt *hunt, const struct report_request *request,
                                  struct gate gate, bool *fails)
{
    struct replay *replay = &hunt->piped.replay;
    if (hunt->refusal)
        say_warnings(&replay->warnings);
    TRY(report_explain_refusal(take_error(&hunt->refusal), replay));
    CLEANUP(findings_deinit) struct findings findings;
    report_gather(&findings, replay, request);
    findings.overview.cost = hunt->cost;
    say_warnings(&findings.warnings);
    TRY(report_write(&findings, request));
    TRY(gate_check(gate, &findings));
    *fails = gate_fails(gate, &findings, say);
    return NULL;
}

struct error *report_hunt(struct hunt *hunt, const struct report_request *request, struct gate gate,
                          bool *fails)
{
    signal(SIGPIPE, SIG_DFL);
    say_warnings(&hunt->recording.warnings);
    if (!hunt->has_trace)
        return report_scans(hunt, request, gate, fails);
    if (hunt->recording.child) {
        AUTO_FREE char *ending = child_describe(hunt->recording.child);
        say("the command %s", ending);
    }
    struct error *error = report_trace(hunt, request, gate, fails);
    return error_first(take_error(&hunt->tracing_failure), error);
}
