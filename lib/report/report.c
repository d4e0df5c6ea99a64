#include "report/report.h"

#include "base/io/destination.h"
#include "base/io/output.h"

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
    static const char *const names[TABLE_COUNT] = {NULL, "block", "size", "backtrace", "time"};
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

void report_gather(struct findings *findings, struct replay *replay,
                   const struct report_request *request)
{
    const struct report_format *format = request->format;
    struct findings_options options = {
        .cycles = request->cycles,
        .suppressions = request->suppressions,
        .is_brief = format->has_summary && request->options.table == TABLE_DEFAULT,
        .sites_shown = format->sites_shown ? format->sites_shown(&request->options) : 0,
    };
    findings_gather(findings, replay, &options);
}

struct error *report_write(const struct findings *findings, const struct report_request *request)
{
    struct output output;
    TRY(output_open(&output, request->output));
    return output_close(&output,
                        request->format->write(output.stream, findings, &request->options));
}
