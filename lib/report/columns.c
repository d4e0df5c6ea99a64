/* Whitespace-separated numbers under one legend line, for gnuplot, feedgnuplot and vnlog. */
#include "base/span.h"
#include "report/format.h"

#include <inttypes.h>
#include <math.h>

enum field {
    FIELD_TIME,
    FIELD_SIZE,
    FIELD_LINE,
    FIELD_ADDRESS,
    FIELD_PID,
    FIELD_TID,
    FIELD_SITE,
    FIELD_RANK,
    FIELD_BYTES,
    FIELD_BLOCKS,
    FIELD_ALLOCATIONS,
    FIELD_RATE,
    FIELD_RSS,
    FIELD_FINDING,
    FIELD_VERDICT,
    FIELD_SITES,
    FIELD_COUNT,
};

static const char *const field_names[FIELD_COUNT] = {
    "time",  "size",   "line",        "address", "pid", "tid",     "site",    "rank",
    "bytes", "blocks", "allocations", "rate",    "rss", "finding", "verdict", "sites",
};

static const struct {
    const char *defaults, *all;
} tables[TABLE_COUNT] = {
    [TABLE_BLOCK] = {"time,size", "time,size,line,address,pid,tid,site,finding"},
    [TABLE_SIZE] = {"size,bytes", "size,bytes,blocks,allocations"},
    [TABLE_BACKTRACE] = {"rank,bytes", "rank,bytes,site,blocks,allocations,rate,finding"},
    [TABLE_FINDING] = {"rank,bytes", "rank,bytes,finding,verdict,sites,blocks,allocations,rate"},
    [TABLE_TIME] = {"time,bytes", "time,bytes,blocks,rss"},
};

enum {
    MAX_COLUMNS = 32
};

struct sheet {
    FILE *out;
    enum field columns[MAX_COLUMNS];
    size_t count;
};

struct row {
    uint64_t numbers[FIELD_COUNT];
    uint32_t unknown; /* one bit for each field that prints as "nan" */
    const char *site;
    const struct finding *finding;
    double rate;
};

static enum field find_field(struct span name, const char *allowed)
{
    for (struct span rest = span_of(allowed); !span_is_empty(rest);) {
        struct span candidate = span_take_until(&rest, ',');
        for (enum field field = 0; field < FIELD_COUNT; field++)
            if (span_equals(name, field_names[field]) && span_equals(candidate, field_names[field]))
                return field;
    }
    return FIELD_COUNT;
}

static struct error *parse_fields(const struct report_options *options, struct sheet *sheet)
{
    enum report_table table = options->table ?: TABLE_BLOCK;
    struct span rest = span_of(options->fields ?: tables[table].defaults);
    do {
        struct span name = span_trim(span_take_until(&rest, ','));
        enum field field = find_field(name, tables[table].all);
        if (field == FIELD_COUNT)
            return error_new("this table has no field `%.*s`; it has %s", SPAN_ARGUMENTS(name),
                             tables[table].all);
        if (sheet->count == MAX_COLUMNS)
            return error_new("more than %d fields", MAX_COLUMNS);
        sheet->columns[sheet->count++] = field;
    } while (!span_is_empty(rest));
    return NULL;
}

static struct error *check_fields(const struct report_options *options)
{
    return parse_fields(options, &(struct sheet){0});
}

static void write_cell(FILE *out, const struct row *row, enum field field)
{
    uint64_t number = row->numbers[field];
    if (row->unknown >> field & 1)
        fputs("nan", out);
    else if (field == FIELD_TIME)
        fprintf(out, "%" PRIu64 ".%06" PRIu64, number / SECOND, number % SECOND / 1000);
    else if (field == FIELD_ADDRESS)
        fprintf(out, "0x%" PRIx64, number);
    else if (field == FIELD_RATE)
        fprintf(out, "%.9g", row->rate);
    else if (field == FIELD_SITE)
        fputs(row->site, out);
    else if (row->finding && field == FIELD_FINDING)
        fputs(row->finding->id, out);
    else if (row->finding && field == FIELD_VERDICT)
        fputs(verdict_name(row->finding->verdict), out);
    else
        fprintf(out, "%" PRIu64, number);
}

static void write_row(const struct sheet *sheet, struct row row)
{
    for (size_t i = 0; i < sheet->count; i++) {
        write_cell(sheet->out, &row, sheet->columns[i]);
        fputc(i + 1 < sheet->count ? ' ' : '\n', sheet->out);
    }
}

static void write_blocks(const struct sheet *sheet, const struct findings *findings,
                         const struct report_options *options)
{
    AUTO_FREE block_row_array rows = findings_list_blocks(findings);
    for (size_t i = 0; i < report_limit(options, rows.count); i++) {
        const struct block *block = rows.items[i].block;
        write_row(sheet, (struct row){
                             .numbers = {[FIELD_TIME] = block->time,
                                         [FIELD_SIZE] = block->size,
                                         [FIELD_LINE] = block->position,
                                         [FIELD_ADDRESS] = block->address,
                                         [FIELD_PID] = (uint64_t)rows.items[i].pid,
                                         [FIELD_TID] = (uint64_t)block->tid},
                             .unknown = (rows.items[i].pid > 0 ? 0 : 1U << FIELD_PID) |
                                        (block->tid > 0 ? 0 : 1U << FIELD_TID),
                             .site = findings_site_of(findings, block)->id,
                             .finding = findings_finding_of(findings, block),
                         });
    }
}

static void write_sizes(const struct sheet *sheet, const struct findings *findings,
                        const struct report_options *options)
{
    for (size_t i = 0; i < report_limit(options, findings->sizes.count); i++) {
        const struct size_row *row = &findings->sizes.items[i];
        write_row(sheet, (struct row){.numbers = {[FIELD_SIZE] = row->size,
                                                  [FIELD_BYTES] = row->held.bytes,
                                                  [FIELD_BLOCKS] = row->held.blocks,
                                                  [FIELD_ALLOCATIONS] = row->allocations}});
    }
}

static void write_sites(const struct sheet *sheet, const struct findings *findings,
                        const struct report_options *options)
{
    for (size_t i = 0; i < report_limit(options, findings->sites.count); i++) {
        const struct site_row *row = &findings->sites.items[i];
        write_row(sheet, (struct row){
                             .numbers = {[FIELD_RANK] = i + 1,
                                         [FIELD_BYTES] = row->site->held.bytes,
                                         [FIELD_BLOCKS] = row->site->held.blocks,
                                         [FIELD_ALLOCATIONS] = row->site->allocations},
                             .unknown = isnan(row->bytes_per_second) ? 1U << FIELD_RATE : 0,
                             .rate = row->bytes_per_second,
                             .site = row->id,
                             .finding = &findings->list.items[row->finding],
                         });
    }
}

static void write_findings(const struct sheet *sheet, const struct findings *findings,
                           const struct report_options *options)
{
    for (size_t i = 0; i < report_limit(options, findings->list.count); i++) {
        const struct finding *finding = &findings->list.items[i];
        write_row(sheet, (struct row){
                             .numbers = {[FIELD_RANK] = i + 1,
                                         [FIELD_BYTES] = finding->held.bytes,
                                         [FIELD_BLOCKS] = finding->held.blocks,
                                         [FIELD_ALLOCATIONS] = finding->allocations,
                                         [FIELD_SITES] = finding->member_count},
                             .unknown = isnan(finding->bytes_per_second) ? 1U << FIELD_RATE : 0,
                             .rate = finding->bytes_per_second,
                             .finding = finding,
                         });
    }
}

static void write_timeline(const struct sheet *sheet, const struct findings *findings,
                           const struct report_options *options)
{
    const struct history *timeline = findings->timeline;
    for (size_t i = 0; i < report_limit(options, timeline->points.count); i++) {
        const struct history_point *point = &timeline->points.items[i];
        uint64_t rss = history_held_at(findings->rss, point->time).bytes;
        write_row(sheet, (struct row){
                             .numbers = {[FIELD_TIME] = point->time,
                                         [FIELD_BYTES] = point->held.bytes,
                                         [FIELD_BLOCKS] = point->held.blocks,
                                         [FIELD_RSS] = rss},
                             .unknown = rss > 0 ? 0 : 1U << FIELD_RSS,
                         });
    }
}

static struct error *write_legend(const struct sheet *sheet, const struct trace_summary *trace)
{
    AUTO_FREE char *legend = must_strdup("#");
    for (size_t i = 0; i < sheet->count; i++) {
        if (sheet->columns[i] == FIELD_TIME && !trace->has_times)
            return error_new("the trace has no times; plot against position instead, with --by "
                             "block --fields line,size");
        must_append(&legend, " ", "%s", field_names[sheet->columns[i]]);
    }
    fprintf(sheet->out, "%s\n", legend);
    if (trace->lost > 0)
        fprintf(sheet->out, "## %" PRIu64 " events were lost\n", trace->lost);
    return NULL;
}

static struct error *write_columns(FILE *out, const struct findings *findings,
                                   const struct report_options *options)
{
    struct sheet sheet = {.out = out};
    TRY(parse_fields(options, &sheet));
    TRY(write_legend(&sheet, &findings->trace));
    if (options->table == TABLE_SIZE)
        write_sizes(&sheet, findings, options);
    else if (options->table == TABLE_BACKTRACE)
        write_sites(&sheet, findings, options);
    else if (options->table == TABLE_FINDING)
        write_findings(&sheet, findings, options);
    else if (options->table == TABLE_TIME)
        write_timeline(&sheet, findings, options);
    else
        write_blocks(&sheet, findings, options);
    return NULL;
}

const struct report_format columns_format = {"columns", write_columns, .check_fields = check_fields,
                                             .has_tables = true};
