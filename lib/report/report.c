#include "report/report.h"

#include "base/io/destination.h"
#include "base/io/ending.h"
#include "base/io/output.h"
#include "findings/overview/engine.h"
#include "findings/overview/rss_trend.h"
#include "findings/overview/survey.h"
#include "report/words/rss_growth.h"
#include "report/words/sampling_words.h"

#include <unistd.h>

extern const struct report_format text_format, json_format, columns_format, folded_format,
    pprof_format, html_format;

static const struct report_format *const formats[] = {
    &text_format, &json_format, &columns_format, &folded_format, &pprof_format, &html_format,
};

const struct report_format *report_find_format(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(formats); i++)
        if (strcmp(formats[i]->name, name) == 0)
            return formats[i];
    return NULL;
}

enum report_table report_find_table(const char *name)
{
    static const char *const names[TABLE_COUNT] = {NULL,        "block", "size",
                                                   "backtrace", "time",  "finding"};
    for (enum report_table table = TABLE_BLOCK; table < TABLE_COUNT; table++)
        if (strcmp(names[table], name) == 0)
            return table;
    return TABLE_DEFAULT;
}

struct error *report_check_usage(const struct report_request *request)
{
    const struct report_format *format = request->format;
    const struct report_options *options = &request->options;
    if (options->fields && !format->check_fields)
        return error_new("--fields goes with --format columns");
    if (options->table != TABLE_DEFAULT && !format->has_tables)
        return error_new("--format %s has no tables for --by to choose among", format->name);
    if (format->is_binary && destination_is_standard_output(request->output) &&
        isatty(STDOUT_FILENO))
        return error_new("--format %s is binary; give -o FILE, or redirect it", format->name);
    return options->fields ? format->check_fields(options) : NULL;
}

bool report_is_summary(const struct report_request *request)
{
    return request->format->has_summary && request->options.table == TABLE_DEFAULT;
}

struct error *report_explain_refusal(struct error *refusal, struct replay *replay)
{
    if (!refusal || !replay->is_silent || sampling_is_on(&replay->sampling))
        return refusal;
    struct rss_trend rss = measure_rss_trend(replay, NULL);
    if (rss.cause == RSS_LEVEL)
        return refusal;
    error_free(refusal);
    rss.cause = RSS_OUTSIDE;
    AUTO_FREE char *growth = describe_rss_growth(&rss, false);
    /* Text shows no probe that never fired, so the heap may well have had some. */
    AUTO_FREE char *step =
        advise_on_rss(&rss, recognize_engine(replay, true), replay->heap || replay->trace.is_text);
    AUTO_FREE char *ending = describe_ending(replay->target_status);
    if (replay->target_has_ended)
        must_append(&growth, " ", "Then the process %s.", ending);
    return error_new("no allocator events, but %s %s", growth, step);
}

void report_gather(struct findings *findings, struct replay *replay,
                   const struct report_request *request)
{
    const struct report_format *format = request->format;
    struct findings_options options = {
        .cycles = request->cycles,
        .suppressions = request->suppressions,
        .is_brief = report_is_summary(request),
        .sites_shown = format->sites_shown ? format->sites_shown(&request->options) : 0,
    };
    if (format->has_headline || report_is_summary(request))
        findings_survey(findings, replay, &options);
    else
        findings_gather(findings, replay, &options);
    /* The other formats have no place of their own to say so. */
    AUTO_FREE char *sampling = note_sampling(findings);
    if (sampling && !format->has_headline && !report_is_summary(request))
        warnings_add(&findings->warnings, "%s", sampling);
}

struct error *report_write(const struct findings *findings, const struct report_request *request)
{
    struct output output;
    TRY(output_open(&output, request->output));
    return output_close(&output,
                        request->format->write(output.stream, findings, &request->options));
}
