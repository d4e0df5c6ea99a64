/* The text format: the summary, or one table in full. */
#include "report/format.h"
#include "report/text/entry.h"
#include "report/text/summary.h"

#include <inttypes.h>

/* awk one-liners read these by position: $2 is the size and $6 the line or event. */
static void write_leaked_lines(FILE *out, const struct findings *findings,
                               const struct report_options *options)
{
    const char *unit = findings->trace.is_text ? "line" : "event";
    AUTO_FREE block_row_array rows = findings_list_blocks(findings);
    for (size_t i = 0; i < report_limit(options, rows.count); i++) {
        const struct block *block = rows.items[i].block;
        fprintf(out, "Leaked %5" PRIu64 " bytes at %s %" PRIu64 " (0x%" PRIx64 ")\n", block->size,
                unit, block->position, block->address);
    }
}

static struct error *write_timeline(FILE *out, const struct findings *findings,
                                    const struct report_options *options)
{
    if (!findings->trace.has_times)
        return error_new("the trace has no times");
    fprintf(out, "%14s %14s %12s\n", "seconds", "bytes", "blocks");
    const struct history *timeline = findings->timeline;
    for (size_t i = 0; i < report_limit(options, timeline->points.count); i++) {
        const struct history_point *point = &timeline->points.items[i];
        fprintf(out, "%14.6f %14s %12s\n", to_seconds(point->time),
                format_count(point->held.bytes).text, format_count(point->held.blocks).text);
    }
    return NULL;
}

static void write_sites(FILE *out, const struct findings *findings, size_t rows)
{
    struct entry_writer writer = {out, style_for(out), findings, NULL};
    for (size_t i = 0; i < rows; i++) {
        if (i > 0)
            fputc('\n', out);
        write_site_entry(&writer, &findings->sites.items[i], i + 1);
    }
}

static void write_findings(FILE *out, const struct findings *findings, size_t rows)
{
    struct entry_writer writer = {out, style_for(out), findings, NULL};
    for (size_t i = 0; i < rows; i++) {
        if (i > 0)
            fputc('\n', out);
        write_finding_entry(&writer, &findings->list.items[i], i + 1, SIZE_MAX);
    }
}

static struct error *write_text(FILE *out, const struct findings *findings,
                                const struct report_options *options)
{
    if (options->table == TABLE_TIME)
        return write_timeline(out, findings, options);
    if (options->table == TABLE_BLOCK)
        write_leaked_lines(out, findings, options);
    else if (options->table == TABLE_SIZE)
        write_size_table(out, findings, report_rows_wanted(options));
    else if (options->table == TABLE_BACKTRACE)
        write_sites(out, findings, report_limit(options, findings->sites.count));
    else if (options->table == TABLE_FINDING)
        write_findings(out, findings, report_limit(options, findings->list.count));
    else
        write_summary(out, findings, options->top);
    return NULL;
}

static size_t sites_shown(const struct report_options *options)
{
    if (options->table == TABLE_DEFAULT)
        return options->top ?: SUMMARY_ROWS;
    if (options->table == TABLE_FINDING)
        return SIZE_MAX; /* any site may be in the first finding */
    return options->table == TABLE_BACKTRACE ? report_rows_wanted(options) : 0;
}

const struct report_format text_format = {"text", write_text, sites_shown, .has_tables = true,
                                          .has_summary = true};
