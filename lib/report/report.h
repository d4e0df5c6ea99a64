/* The output formats. Each is a pure function of the findings, in a file of its own. */
#pragma once

#include "findings/findings.h"

#include <stdio.h>

enum report_table {
    TABLE_DEFAULT,
    TABLE_BLOCK,
    TABLE_SIZE,
    TABLE_BACKTRACE,
    TABLE_TIME,
    TABLE_COUNT
};

enum {
    HTML_MAX_SITES = 3000
};

/* Stands in for the frames in formats where every site needs one. */
#define NO_STACK_LABEL "[no stack]"

struct report_options {
    enum report_table table;
    const char *fields; /* comma-separated, or NULL for the table's default */
    size_t top;         /* 0 if not given */
};

struct report_format {
    const char *name;
    struct error *(*write)(FILE *out, const struct findings *findings,
                           const struct report_options *options);
    bool has_tables; /* that --by chooses among */
    bool is_binary;
};

/* NULL if there is none of that name. */
const struct report_format *report_find_format(const char *name);
/* TABLE_DEFAULT if there is none of that name. */
enum report_table report_find_table(const char *name);

/* For usage errors, before the trace is read. */
struct error *report_check_fields(const struct report_options *options) MUST_CHECK;
/* That, and whether the format takes these options and can go to `output`, which may be NULL. */
struct error *report_check_usage(const struct report_format *format,
                                 const struct report_options *options, const char *output)
    MUST_CHECK;

/* How many sites the format shows the frames of. */
size_t report_sites_shown(const struct report_format *format, const struct report_options *options);

static inline size_t report_limit(const struct report_options *options, size_t rows)
{
    return options->top > 0 ? MIN(options->top, rows) : rows;
}

struct error *write_text(FILE *out, const struct findings *findings,
                         const struct report_options *options);
struct error *write_json(FILE *out, const struct findings *findings,
                         const struct report_options *options);
struct error *write_columns(FILE *out, const struct findings *findings,
                            const struct report_options *options);

/* These are in lib/export. */
struct error *write_folded(FILE *out, const struct findings *findings,
                           const struct report_options *options);
struct error *write_pprof(FILE *out, const struct findings *findings,
                          const struct report_options *options);
struct error *write_html(FILE *out, const struct findings *findings,
                         const struct report_options *options);
