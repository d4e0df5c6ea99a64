#include "report/text/summary.h"

#include "base/text.h"
#include "report/text/conclusion_text.h"
#include "report/text/entry.h"
#include "report/words/amounts.h"
#include "report/words/notes.h"
#include "report/words/opening.h"

enum {
    SCREEN_LINES = 40,
    FOOTER_LINES = 12, /* at most: what is left out, the sizes, the trace and its totals */
    SIZE_ROWS = 3,
    MOST_STACK_LINES = 16,
    OTHER_STACK_LINES = 4, /* for a leak of another resource */
    LEAST_FULL_ENTRY = 10, /* lines, with the empty one before it */
    ROWS_AFTER_GROWTH = 2, /* more would push the leaks off the screen */
    ROWS_WITHOUT_GROWTH = 5,
    GROWING_ROWS = 6,
};

static void write_trust(FILE *out, const struct findings *findings, const struct style *style)
{
    AUTO_FREE char *trust = describe_trust(findings);
    const bool is_lossy = findings->trace.lost > 0 || findings->trace.truncated;
    fprintf(out, "%s%s%s\n", is_lossy ? style->of_verdict[VERDICT_UNDECIDED] : "", trust,
            is_lossy ? style->plain : "");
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
        fprintf(out, "Unfreed: %s%s in %s block%s, of %s allocated",
                findings->trace.sampling.interval > 0 ? "about " : "", held.text, blocks.text,
                plural(totals->held.blocks), allocations.text);
    if (totals->ended.blocks > 0)
        fprintf(out, "; %s of that ended with child processes",
                format_amount(&findings->resource, (double)totals->ended.bytes).text);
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

/* A stack is worth its room if the finding may grow, or if the user singled its blocks out. */
static bool deserves_stack(const struct findings *findings, const struct finding *finding)
{
    return findings->is_one_size || finding->verdict == VERDICT_LEAK ||
           finding->reach.lost.blocks > 0 ||
           (finding->is_suspect && finding->judgement.reason != REASON_REPLACING);
}

/* How many findings are shown, how many of those with their origins, and in how many lines each. */
struct layout {
    size_t rows, full_rows, more_lines;
};

static struct layout fit_to_screen(const struct findings *findings, size_t lines)
{
    size_t growing = 0;
    for (size_t i = 0; i < MIN(findings->list.count, GROWING_ROWS); i++)
        growing += deserves_stack(findings, &findings->list.items[i]);
    size_t rows =
        growing > 0 ? MIN(growing + ROWS_AFTER_GROWTH, GROWING_ROWS) : ROWS_WITHOUT_GROWTH;
    struct layout layout = {MIN(rows, findings->list.count), 0, 0};
    if (growing == 0)
        return layout;
    size_t brief = 1 + layout.rows * brief_entry_lines(findings);
    size_t spare = lines - MIN(lines, brief);
    layout.full_rows =
        MAX(MIN(spare / (LEAST_FULL_ENTRY - brief_entry_lines(findings) - 1), growing), 1);
    layout.more_lines = MIN(MAX(spare / layout.full_rows, 2) - 1, MOST_STACK_LINES);
    return layout;
}

static void write_what_is_left_out(FILE *out, const struct findings *findings, size_t shown)
{
    size_t count = 0;
    size_t leaks = 0;
    uint64_t bytes = 0;
    for (size_t i = shown; i < findings->list.count; i++) {
        count += findings->list.items[i].member_count;
        leaks += findings->list.items[i].verdict == VERDICT_LEAK;
        bytes += findings->list.items[i].held.bytes;
    }
    fprintf(out, "%s more site%s, with %s", format_count(count).text, plural(count),
            format_amount(&findings->resource, (double)bytes).text);
    if (leaks > 0)
        fprintf(out, " and %s leak%s", format_count(leaks).text, plural(leaks));
    fputs(": see --top N or --by backtrace.\n", out);
}

static void write_findings(const struct entry_writer *writer, struct layout layout)
{
    bool follows_stack = true;
    size_t stacks = 0;
    for (size_t i = 0; i < layout.rows; i++) {
        const struct finding *finding = &writer->findings->list.items[i];
        bool is_full = deserves_stack(writer->findings, finding) && stacks < layout.full_rows;
        stacks += is_full;
        if (is_full || follows_stack)
            fputc('\n', writer->out);
        write_finding_entry(writer, finding, i + 1, is_full ? layout.more_lines : 0);
        follows_stack = is_full;
    }
    if (layout.rows < writer->findings->list.count)
        write_what_is_left_out(writer->out, writer->findings, layout.rows);
    else if (layout.rows > 0 && stacks == 0)
        fputs("For stacks, see --by backtrace.\n", writer->out);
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

static void write_other_resources(FILE *out, const struct findings *findings, size_t top)
{
    if (!findings->overview.covers_all)
        return;
    struct style style = style_for(out);
    ARRAY_FOR_EACH(other, &findings->overview.others) {
        AUTO_FREE char *name = text_printable(other->resource.name);
        const struct subject subject = subject_of_findings(other);
        CLEANUP(opening_deinit) struct opening opening;
        opening_init(&opening, &subject);
        size_t leaks = other->growth.findings[VERDICT_LEAK];
        fprintf(out, "\n%sResource %s: %s%s\n", leaks > 0 ? style.alarm : "", name, opening.answer,
                style.plain);
        if (leaks > 0)
            write_findings(&(struct entry_writer){out, style, other, NULL},
                           (struct layout){MIN(top ?: 1, leaks), leaks, OTHER_STACK_LINES});
    }
}

/* Whether the first line leaves open which process a finding is in. */
static bool has_several_processes(const struct findings *findings)
{
    int32_t target = findings->overview.target_pid;
    return findings->processes.count > 1 ||
           (findings->processes.count == 1 && target && findings->processes.items[0].pid != target);
}

void write_summary(FILE *out, const struct findings *findings, size_t top)
{
    AUTO_FREE pid_array *pids =
        has_several_processes(findings) ? findings_list_pids(findings) : NULL;
    struct entry_writer writer = {out, style_for(out), findings, pids};
    const struct subject subject = subject_of_findings(findings);
    CLEANUP(notes_deinit) note_array notes = list_notes(findings);
    size_t used = write_conclusion(out, &subject, top) + FOOTER_LINES + notes.count;
    if (findings->overview.covers_all)
        used += findings->overview.others.count * OTHER_STACK_LINES;
    write_findings(&writer,
                   top > 0 ? (struct layout){MIN(top, findings->list.count), top, MOST_STACK_LINES}
                           : fit_to_screen(findings, SCREEN_LINES - MIN(used, SCREEN_LINES)));
    write_sizes(out, findings, top ?: SIZE_ROWS);
    fputc('\n', out);
    write_trust(out, findings, &writer.style);
    write_totals(out, findings);
    ARRAY_FOR_EACH(note, &notes)
        fprintf(out, "%s\n", *note);
    write_other_resources(out, findings, top);
    for (size_t i = 0; pids && i < findings->list.count; i++)
        ARRAY_FREE(&pids[i]);
}
