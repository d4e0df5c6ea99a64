#include "report/report.h"

#include "report/summary.h"

static const struct report_format formats[] = {
    {"text", write_text},
    {"json", write_json},
    {"columns", write_columns},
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

size_t report_sites_shown(const struct report_format *format, const struct report_options *options)
{
    if (format->write == write_columns)
        return 0;
    if (format->write != write_text || options->table == TABLE_BACKTRACE)
        return report_limit(options, SIZE_MAX);
    return options->table == TABLE_DEFAULT ? options->top ?: SUMMARY_ROWS : 0;
}
