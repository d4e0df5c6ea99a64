#include "report/text/entry.h"

#include "base/text.h"
#include "report/stack_text.h"
#include "report/words/amounts.h"
#include "report/words/wording.h"

#include <math.h>

enum {
    SPARK_WIDTH = 8,
    MAX_NAMED_SITES = 3
};

#define INDENT "    "

/* What it held at the end of each eighth of the time that the target was at work. */
static void write_sparkline(const struct entry_writer *writer, const struct finding *group)
{
    const struct activity *activity = writer->findings->activity;
    nanoseconds width = activity_length(activity) / SPARK_WIDTH + 1;
    double levels[SPARK_WIDTH] = {0};
    for (size_t member = 0; member < group->member_count; member++) {
        const struct history *history = &group->members[member]->site->history;
        size_t next = 0;
        for (size_t i = 0; i < SPARK_WIDTH; i++) {
            while (next < history->points.count &&
                   activity_clock(activity, history->points.items[next].time) / width <= i)
                next++;
            levels[i] += next > 0 ? (double)history->points.items[next - 1].held.bytes : 0;
        }
    }
    double highest = 1;
    for (size_t i = 0; i < SPARK_WIDTH; i++)
        highest = fmax(highest, levels[i]);
    fputs("  ", writer->out);
    for (size_t i = 0; i < SPARK_WIDTH; i++) {
        double bar = round(levels[i] / highest * SPARK_LEVELS) - 1;
        fputs(writer->style.bars[(size_t)fmax(bar, 0)], writer->out);
    }
}

static void write_blocks(const struct entry_writer *writer, const struct finding *group)
{
    const struct resource_kind *resource = &writer->findings->resource;
    FILE *out = writer->out;
    if (resource->has_sizes) {
        fprintf(out, "  %s x %s", format_count(group->held.blocks).text,
                format_bytes((double)group->smallest).text);
        if (group->largest != group->smallest)
            fprintf(out, " to %s", format_bytes((double)group->largest).text);
    } else if (group->members[0]->verdict == VERDICT_LEAK) {
        fprintf(out, "  %s held", format_count(group->held.blocks).text);
    }
    fprintf(out, "  %s of %s %s", format_count(group->frees).text,
            format_count(group->allocations).text,
            resource->has_ranges  ? "unmapped"
            : resource->has_sizes ? "freed"
                                  : "released");
}

static void write_figures(const struct entry_writer *writer, const struct finding *group,
                          size_t rank)
{
    const struct findings *findings = writer->findings;
    const struct site_row *row = group->members[0];
    const struct style *style = &writer->style;
    FILE *out = writer->out;
    struct short_text amount = row->verdict == VERDICT_LEAK
                                   ? format_rate(&findings->resource, group->bytes_per_second)
                                   : format_amount(&findings->resource, (double)group->held.bytes);
    fprintf(out, "#%zu  %s%s%s  %s%s%s", rank, style->of_verdict[row->verdict],
            verdict_name(row->verdict), style->plain, style->strong, amount.text, style->plain);
    write_blocks(writer, group);
    if (!isnan(row->period) && group->member_count == 1)
        fprintf(out, "  every %s", format_duration((nanoseconds)(row->period * SECOND)).text);
    if (findings->trace.has_times)
        write_sparkline(writer, group);
    fprintf(out, "  site %s", row->id);
    if (group->member_count > 1)
        fprintf(out, " and %s more", format_count(group->member_count - 1).text);
    fputc('\n', out);
}

static void write_evidence(const struct entry_writer *writer, const struct finding *group,
                           const struct site_description *description)
{
    const struct site_row *row = group->members[0];
    AUTO_FREE char *line = NULL;
    if (description->locations.count > 0) {
        AUTO_FREE char *owner =
            location_short_label(&description->locations.items[description->owner]);
        must_append(&line, "", "in %s%s%s", writer->style.strong, owner, writer->style.plain);
    }
    if (row->runtime)
        must_append(&line, " ", "(runtime: %s)", row->runtime);
    AUTO_FREE char *evidence = explain_verdict(writer->findings, row);
    must_append(&line, ": ", "%s", evidence);
    if (row->verdict == VERDICT_LEAK && !isnan(group->bytes_per_cycle))
        must_append(&line, "; ", "%s a cycle",
                    format_amount(&writer->findings->resource, group->bytes_per_cycle).text);
    fprintf(writer->out, INDENT "%s\n", line);
}

static void write_candidates(FILE *out, const struct site_description *description)
{
    AUTO_FREE char *names = NULL;
    for (size_t i = 0; i < description->type_count; i++)
        must_append(&names, ", ", "%s", description->types[i]);
    if (names) {
        AUTO_FREE char *printable = text_printable(names);
        fprintf(out, INDENT "candidate types, by size: %s\n", printable);
    }
}

static void write_other_sites(const struct entry_writer *writer, const struct finding *group)
{
    AUTO_FREE char *ids = NULL;
    for (size_t i = 1; i < MIN(group->member_count, 1 + MAX_NAMED_SITES); i++)
        must_append(&ids, ", ", "%s", group->members[i]->id);
    fprintf(writer->out, INDENT "%sthe others: %s%s\n", writer->style.faint, ids,
            writer->style.plain);
}

void write_entry(const struct entry_writer *writer, const struct finding *group, size_t rank,
                 size_t max_frames)
{
    CLEANUP(site_description_deinit) struct site_description description;
    findings_describe(writer->findings, group->members[0], &description);
    write_figures(writer, group, rank);
    write_evidence(writer, group, &description);
    if (group->member_count > 1)
        write_other_sites(writer, group);
    if (group->smallest == group->largest)
        write_candidates(writer->out, &description);
    write_stack(writer->out, &description.locations, max_frames);
}
