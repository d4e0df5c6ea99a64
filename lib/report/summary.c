#include "report/summary.h"

#include "base/text.h"
#include "report/stack_text.h"

#include <math.h>

enum {
    SUMMARY_FRAMES = 16
};

static void write_processes(FILE *out, const struct findings *findings)
{
    size_t count = findings->ledger->heaps.count;
    const struct process *first =
        count > 0 ? replay_find_process(findings->replay, findings->ledger->heaps.items[0]->pid)
                  : NULL;
    if (!first)
        return;
    AUTO_FREE char *name = text_printable(first->name);
    fprintf(out, "%s (%d)", name, first->pid ?: first->first_tid);
    if (count > 1)
        fprintf(out, " and %zu more process%s", count - 1, count > 2 ? "es" : "");
    fputs("  ", out);
}

static void write_headline(FILE *out, const struct findings *findings)
{
    const struct trace_facts *trace = &findings->replay->trace;
    write_processes(out, findings);
    if (trace->has_times)
        fprintf(out, "%s  ", format_duration(findings->replay->now).text);
    fprintf(out, "%s events, ", format_count(trace->samples).text);
    if (trace->lost > 0)
        fprintf(out, "%s LOST", format_count(trace->lost).text);
    else
        fputs(trace->loss_is_known ? "none lost" : "loss unknown", out);
    fprintf(out, "%s, %.0f%% of stacks complete\n", trace->truncated ? ", CUT SHORT" : "",
            floor(100 * findings_complete_share(findings)));

    AUTO_FREE char *advice = findings_stack_advice(findings);
    if (advice)
        fprintf(out, "For whole stacks: %s.\n", advice);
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

static void write_totals(FILE *out, const struct totals *totals)
{
    fprintf(out, "Unfreed: %s in %s block%s, of %s allocated; the peak was %s.\n",
            format_bytes((double)totals->held.bytes).text, format_count(totals->held.blocks).text,
            plural(totals->held.blocks), format_count(totals->allocations).text,
            format_bytes((double)totals->peak_bytes).text);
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

static void write_candidates(FILE *out, const struct site_description *description)
{
    AUTO_FREE char *names = NULL;
    for (size_t i = 0; i < description->type_count; i++)
        must_append(&names, ", ", "%s", description->types[i]);
    if (names) {
        AUTO_FREE char *printable = text_printable(names);
        fprintf(out, "    candidate types, by size: %s\n", printable);
    }
}

void write_site_entry(FILE *out, const struct findings *findings, size_t index, size_t max_frames)
{
    const struct site_row *row = &findings->sites.items[index];
    const struct site *site = row->site;
    CLEANUP(site_description_deinit) struct site_description description;
    findings_describe(findings, row, &description);

    fprintf(out, "#%zu  %s  %s x %s", index + 1, format_bytes((double)site->held.bytes).text,
            format_count(site->held.blocks).text, format_bytes((double)row->smallest).text);
    if (row->largest != row->smallest)
        fprintf(out, " to %s", format_bytes((double)row->largest).text);
    fprintf(out, "  %s of %s freed  site %s", format_count(site->frees).text,
            format_count(site->allocations).text, row->id);
    if (description.locations.count > 0) {
        AUTO_FREE char *owner = location_label(&description.locations.items[description.owner]);
        fprintf(out, "  in %s", owner);
    }
    fputc('\n', out);
    write_candidates(out, &description);
    write_stack(out, &description.locations, max_frames);
}

void write_summary(FILE *out, const struct findings *findings, size_t rows)
{
    write_headline(out, findings);
    write_totals(out, &findings->ledger->totals);
    if (findings->sites.count == 0)
        return;

    for (size_t i = 0; i < MIN(rows, findings->sites.count); i++) {
        fputc('\n', out);
        write_site_entry(out, findings, i, SUMMARY_FRAMES);
    }
    if (findings->sites.count > rows)
        fprintf(out, "\n%s more sites: see --by backtrace.\n",
                format_count(findings->sites.count - rows).text);
    fputc('\n', out);
    write_size_table(out, findings, rows);
    if (findings->sizes.count > rows)
        fprintf(out, "%s more sizes: see --by size.\n",
                format_count(findings->sizes.count - rows).text);
}
