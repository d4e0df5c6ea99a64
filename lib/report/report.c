#include "report/report.h"

#include "base/io/destination.h"
#include "report/text/summary.h"

#include <unistd.h>

static const struct report_format formats[] = {
    {"text", write_text, .has_tables = true},       {"json", write_json, .has_tables = true},
    {"columns", write_columns, .has_tables = true}, {"folded", write_folded, .has_tables = false},
    {"pprof", write_pprof, .is_binary = true},      {"html", write_html, .has_tables = false},
};

const struct report_format *report_find_format(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(formats); i++)
        if (strcmp(formats[i].name, name) == 0)
            return &formats[i];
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

struct error *report_check_usage(const struct report_format *format,
                                 const struct report_options *options, const char *output)
{
    if (options->fields && format->write != write_columns)
        return error_new("--fields goes with --format columns");
    if (options->table != TABLE_DEFAULT && !format->has_tables)
        return error_new("--format %s has no tables for --by to choose among", format->name);
    if (format->is_binary && destination_is_standard_output(output) && isatty(STDOUT_FILENO))
        return error_new("--format %s is binary; give -o FILE, or redirect it", format->name);
    return report_check_fields(options);
}

size_t report_sites_shown(const struct report_format *format, const struct report_options *options)
{
    if (format->write == write_columns)
        return 0;
    if (format->write == write_html)
        return report_limit(options, HTML_MAX_SITES);
    if (format->write != write_text || options->table == TABLE_BACKTRACE)
        return report_limit(options, SIZE_MAX);
    return options->table == TABLE_DEFAULT ? options->top ?: SUMMARY_ROWS : 0;
}
