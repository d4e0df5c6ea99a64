#include "report/text/summary.h"

#include "report/text/entry.h"
#include "report/words/amounts.h"
#include "report/words/headline.h"

enum {
    LEAK_FRAMES = 16,
    OTHER_FRAMES = 6,
    ROWS_AFTER_LEAKS = 3, /* more would push the leaks off the screen */
};

static void write_headline(FILE *out, const struct findings *findings, const struct style *style)
{
    CLEANUP(headline_deinit) struct headline headline;
    headline_init(&headline, findings);
    const struct trace_summary *trace = &findings->trace;
    const size_t *sites = findings->growth.sites;
    if (trace->lost > 0 || trace->truncated)
        fprintf(out, "%s%s%s\n", style->of_verdict[VERDICT_UNDECIDED], headline.trust,
                style->plain);
    else
        fprintf(out, "%s\n", headline.trust);
    const char *mood = sites[VERDICT_LEAK] > 0        ? style->alarm
                       : sites[VERDICT_UNDECIDED] > 0 ? style->strong
                                                      : style->good;
    fprintf(out, "%s%s%s\n", mood, headline.answer, style->plain);
    ARRAY_FOR_EACH(note, &headline.notes)
        fprintf(out, "%s\n", *note);
}

static void write_oddities(FILE *out, const struct totals *totals)
{
    const struct {
        uint64_t count;
        const char *label;
    } oddities[] = {
        {totals->failed_allocations, "failed allocations"},
        {totals->unknown_frees, "frees of older blocks"},
        {totals->missed_frees, "missed frees"},
        {totals->untracked_allocations, "untracked allocations"},
        {totals->unpaired_entries, "calls without a return"},
        {totals->unpaired_returns, "returns without a call"},
        {totals->discarded_by_exec, "blocks discarded by exec"},
    };
    AUTO_FREE char *line = NULL;
    for (size_t i = 0; i < COUNT_OF(oddities); i++)
        if (oddities[i].count > 0)
            must_append(&line, ", ", "%s: %s", oddities[i].label,
                        format_count(oddities[i].count).text);
    if (line)
        fprintf(out, "Also seen: %s.\n", line);
}

static void write_totals(FILE *out, const struct findings *findings)
{
    const struct totals *totals = &findings->totals;
    struct short_text held = format_amount(&findings->resource, (double)totals->held.bytes);
    struct short_text blocks = format_count(totals->held.blocks);
    struct short_text allocations = format_count(totals->allocations);
    if (!findings->resource.has_sizes)
        fprintf(out, "Unreleased: %s, of %s acquired", held.text, allocations.text);
    else if (findings->resource.has_ranges)
        fprintf(out, "Still mapped: %s in %s range%s, of %s mapped", held.text, blocks.text,
                plural(totals->held.blocks), allocations.text);
    else
        fprintf(out, "Unfreed: %s in %s block%s, of %s allocated", held.text, blocks.text,
                plural(totals->held.blocks), allocations.text);
    fprintf(out, "; the peak was %s.\n",
            format_amount(&findings->resource, (double)totals->peak_bytes).text);
    write_oddities(out, totals);
}

void write_size_table(FILE *out, const struct findings *findings, size_t rows)
{
    fprintf(out, "%12s %12s %14s %12s\n", "size", "unfreed", "bytes", "allocated");
    for (size_t i = 0; i < MIN(rows, findings->sizes.count); i++) {
        const struct size_row *row = &findings->sizes.items[i];
        fprintf(out, "%12s %12s %14s %12s\n", format_count(row->size).text,
                format_count(row->held.blocks).text, format_count(row->held.bytes).text,
                format_count(row->allocations).text);
    }
}

static size_t default_rows(const struct findings *findings)
{
    size_t leaks = findings->growth.findings[VERDICT_LEAK];
    return leaks > 0 ? MIN(leaks + ROWS_AFTER_LEAKS, SUMMARY_ROWS) : SUMMARY_ROWS / 2;
}

static void write_groups(FILE *out, const struct findings *findings, struct style style, size_t top)
{
    struct entry_writer writer = {out, style, findings};
    size_t rows = top ?: default_rows(findings);
    size_t other_sites = 0;
    size_t other_leaks = 0;
    uint64_t other_bytes = 0;
    for (size_t i = 0; i < findings->list.count; i++) {
        const struct finding *group = &findings->list.items[i];
        bool is_leak = group->members[0]->verdict == VERDICT_LEAK;
        if (i < rows) {
            fputc('\n', out);
            write_entry(&writer, group, i + 1, is_leak ? LEAK_FRAMES : OTHER_FRAMES);
            continue;
        }
        other_sites += group->member_count;
        other_leaks += is_leak ? group->member_count : 0;
        other_bytes += group->held.bytes;
    }
    if (other_sites == 0)
        return;
    fprintf(out, "\n%s more site%s, with %s", format_count(other_sites).text, plural(other_sites),
            format_amount(&findings->resource, (double)other_bytes).text);
    if (other_leaks > 0)
        fprintf(out, " and %s leak%s", format_count(other_leaks).text, plural(other_leaks));
    fputs(": see --top N or --by backtrace.\n", out);
}

static void write_sizes(FILE *out, const struct findings *findings, size_t rows)
{
    if (!findings->resource.has_sizes || findings->sizes.count == 0)
        return;
    fputc('\n', out);
    write_size_table(out, findings, rows);
    size_t more = findings->sizes.count - MIN(rows, findings->sizes.count);
    if (more > 0)
        fprintf(out, "%s more size%s: see --by size.\n", format_count(more).text, plural(more));
}

void write_summary(FILE *out, const struct findings *findings, size_t top)
{
    struct style style = style_for(out);
    write_headline(out, findings, &style);
    write_groups(out, findings, style, top);
    write_sizes(out, findings, top ?: SUMMARY_ROWS / 2);
    fputc('\n', out);
    write_totals(out, findings);
}
