/* An output format: a pure function of the findings, in a file of its own. report.c lists them. */
#pragma once

#include "findings/findings.h"

#include <stdio.h>

enum report_table {
    TABLE_DEFAULT,
    TABLE_BLOCK,
    TABLE_SIZE,
    TABLE_BACKTRACE,
    TABLE_TIME,
    TABLE_FINDING,
    TABLE_COUNT
};

struct report_options {
    enum report_table table;
    const char *fields; /* comma-separated, or NULL for the table's default */
    size_t top;         /* 0 if not given */
};

struct report_format {
    const char *name;
    struct error *(*write)(FILE *out, const struct findings *findings,
                           const struct report_options *options);
    /* How many sites it shows the frames of; NULL if it shows none. */
    size_t (*sites_shown)(const struct report_options *options);
    /* NULL if it takes no --fields. */
    struct error *(*check_fields)(const struct report_options *options);
    bool has_tables;  /* that --by chooses among */
    bool has_summary; /* which is what it prints without --by */
    bool has_headline;
    bool is_binary;
};

static inline size_t report_limit(const struct report_options *options, size_t rows)
{
    return options->top > 0 ? MIN(options->top, rows) : rows;
}

static inline size_t report_rows_wanted(const struct report_options *options)
{
    return report_limit(options, SIZE_MAX);
}
