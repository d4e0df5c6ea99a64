#include "report/text/entry.h"

#include "base/text.h"
#include "report/scan/object_words.h"
#include "report/stack_text.h"
#include "report/words/amounts.h"
#include "report/words/reach_words.h"
#include "report/words/sampling_words.h"
#include "report/words/wording.h"

#include <math.h>

enum {
    SPARK_WIDTH = 8,
    MAX_NAMED_SITES = 3,
    MAX_LISTED_SITES = 6,
    MAX_CALLERS = 4,
    MAX_NAMED_PIDS = 4,
    LEAST_STACK_LINES = 5, /* room for the wrappers, the function that allocates and its caller */
};

#define INDENT "    "

/* What it held at the end of each eighth of the time that the target was at work. */
static void write_sparkline(const struct entry_writer *writer, const struct finding *finding)
{
    const struct activity *activity = writer->findings->activity;
    nanoseconds width = activity_length(activity) / SPARK_WIDTH + 1;
    double levels[SPARK_WIDTH] = {0};
    for (size_t member = 0; member < finding->member_count; member++) {
        const struct history *history = &finding->members[member]->site->history;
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

static struct short_text format_weight(const struct findings *findings,
                                       const struct finding *finding)
{
    return finding->verdict == VERDICT_LEAK
               ? format_rate(&findings->resource, finding->bytes_per_second)
               : format_amount(&findings->resource, (double)finding->held.bytes);
}

static void write_blocks(const struct entry_writer *writer, const struct finding *finding)
{
    const struct resource_kind *resource = &writer->findings->resource;
    FILE *out = writer->out;
    if (resource->has_sizes) {
        struct short_text smallest = format_bytes((double)finding->smallest);
        struct short_text largest = format_bytes((double)finding->largest);
        fprintf(out, "  %s x %s", format_count(finding->held.blocks).text, smallest.text);
        if (strcmp(smallest.text, largest.text) != 0)
            fprintf(out, " to %s", largest.text);
    } else if (finding->verdict == VERDICT_LEAK) {
        fprintf(out, "  %s held", format_count(finding->held.blocks).text);
    }
}

static void write_frees(const struct entry_writer *writer, const struct finding *finding)
{
    const struct resource_kind *resource = &writer->findings->resource;
    fprintf(writer->out, "  %s of %s %s", format_count(finding->frees).text,
            format_count(finding->allocations).text,
            resource->has_ranges  ? "unmapped"
            : resource->has_sizes ? "freed"
                                  : "released");
}

static void write_figures(const struct entry_writer *writer, const struct finding *finding,
                          size_t rank)
{
    const struct findings *findings = writer->findings;
    const struct style *style = &writer->style;
    FILE *out = writer->out;
    fprintf(out, "#%zu  %s%s%s  %s%s%s", rank, style->of_verdict[finding->verdict],
            verdict_name(finding->verdict), style->plain, style->strong,
            format_weight(findings, finding).text, style->plain);
    write_blocks(writer, finding);
    /* The frees of a split site are not known by size. */
    if (!finding->members[0]->is_part)
        write_frees(writer, finding);
    if (!isnan(finding->period))
        fprintf(out, "  every %s", format_duration((nanoseconds)(finding->period * SECOND)).text);
    if (findings->trace.has_times)
        write_sparkline(writer, finding);
    fprintf(out, "  site %s", finding->members[0]->id);
    if (finding->member_count > 1)
        fprintf(out, " and %s more", format_count(finding->member_count - 1).text);
    fputc('\n', out);
}

static void add_processes(const struct findings *findings, const pid_array *pids, char **line)
{
    if (pids->count > 1)
        must_append(line, "; ", "in %s processes: ", format_count(pids->count).text);
    for (size_t i = 0; i < MIN(pids->count, MAX_NAMED_PIDS) && pids->count > 1; i++)
        must_append(line, i > 0 ? ", " : "", "%d", pids->items[i]);
    if (pids->count > MAX_NAMED_PIDS)
        must_append(line, ", ", "...");
    ARRAY_FOR_EACH(process, &findings->processes) {
        if (pids->count != 1 || process->pid != pids->items[0])
            continue;
        AUTO_FREE char *name = text_printable(process->name ?: "process");
        must_append(line, "; ", "in %s (%d)", name, process->pid);
        return;
    }
}

static void write_evidence(const struct entry_writer *writer, const struct finding *finding,
                           const struct site_description *description, const char *evidence)
{
    const struct site_row *row = finding->members[0];
    AUTO_FREE char *line = NULL;
    if (description->locations.count > 0) {
        AUTO_FREE char *owner =
            location_short_label(&description->locations.items[description->owner]);
        must_append(&line, "", "%s %s%s%s", description->is_under ? "under" : "in",
                    writer->style.strong, owner, writer->style.plain);
    }
    if (row->runtime)
        must_append(&line, " ", "(runtime: %s)", row->runtime);
    must_append(&line, ": ", "%s", evidence);
    if (finding->verdict == VERDICT_LEAK && !isnan(finding->bytes_per_cycle))
        must_append(&line, "; ", "%s a cycle",
                    format_amount(&writer->findings->resource, finding->bytes_per_cycle).text);
    if (writer->pids && (finding->verdict == VERDICT_LEAK || finding->is_suspect))
        add_processes(writer->findings, &writer->pids[row->finding], &line);
    fprintf(writer->out, INDENT "%s\n", line);
    AUTO_FREE char *estimate = describe_estimate(writer->findings, finding);
    if (estimate)
        fprintf(writer->out, INDENT "%s\n", estimate);
    AUTO_FREE char *reach = describe_reach(writer->findings, finding);
    if (reach)
        fprintf(writer->out, INDENT "%s\n", reach);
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

/* Sites that differ only in how the allocating line is reached. */
static void write_first_stack(const struct entry_writer *writer, const struct finding *finding,
                              size_t lines)
{
    AUTO_FREE char *ids = NULL;
    for (size_t i = 1; i < MIN(finding->member_count, 1 + MAX_NAMED_SITES); i++)
        must_append(&ids, ", ", "%s", finding->members[i]->id);
    if (ids)
        fprintf(writer->out, INDENT "%sthe first of %s stacks; the others: %s%s%s\n",
                writer->style.faint, format_count(finding->member_count).text, ids,
                finding->member_count > 1 + MAX_NAMED_SITES ? ", ..." : "", writer->style.plain);
    AUTO_FREE location_array locations = {0};
    symbolize_stack(writer->findings->symbolizer, finding->members[0]->stack, &locations);
    const bool has_python = backtrace_python_line(&locations);
    ARRAY_KEEP_IF(location, &locations,
                  !has_python || location == locations.items ||
                      engine_of_file(location->module ?: "", NULL) != ENGINE_CPYTHON);
    write_stack(writer->out, &locations, MAX(lines - (ids != NULL), LEAST_STACK_LINES));
}

static void write_call(FILE *out, const char *lead_in, const struct location *location)
{
    AUTO_FREE char *label = location_short_label(location);
    AUTO_FREE char *place = location->line > 0 ? location_place(location) : must_strdup("");
    AUTO_FREE char *printable = text_printable(place);
    fprintf(out, "%s%s%s%s", lead_in, label, *place ? " " : "", printable);
}

/* Where it allocates, and through which call of the shared function if that is another. */
static void write_member(const struct entry_writer *writer, const struct site_row *row,
                         const struct location *shared)
{
    struct finding alone = finding_of_row(&row);
    fprintf(writer->out, INDENT "  %s", format_weight(writer->findings, &alone).text);
    write_blocks(writer, &alone);

    AUTO_FREE location_array locations = {0};
    symbolize_stack(writer->findings->symbolizer, row->stack, &locations);
    size_t owner = backtrace_named_owner(&locations);
    size_t outer = owner;
    while (shared && outer < locations.count &&
           locations.items[outer].function_key != shared->function_key)
        outer++;
    if (locations.count > 0)
        write_call(writer->out, "  ",
                   &locations.items[outer == owner ? backtrace_owner(&locations) : owner]);
    if (outer < locations.count && outer > owner + 1)
        write_call(writer->out, " via ", &locations.items[outer - 1]);
    fprintf(writer->out, "  %ssite %s%s\n", writer->style.faint, row->id, writer->style.plain);
}

static void write_callers(FILE *out, const struct site_description *description)
{
    size_t written = 0;
    const location_array *locations = &description->locations;
    for (size_t i = description->owner + 1; i < locations->count; i++) {
        const struct location *caller = &locations->items[i];
        if (!is_own_code(caller) || !caller->function || written++ > MAX_CALLERS)
            continue;
        if (written > MAX_CALLERS)
            fputs(" < ...", out);
        else
            write_call(out, written == 1 ? INDENT "called from " : " < ", caller);
    }
    if (written > 0)
        fputc('\n', out);
}

/* Sites that allocate in different places, beneath the function that they share. */
static void write_members(const struct entry_writer *writer, const struct finding *finding,
                          const struct site_description *description, size_t lines)
{
    const location_array *shared = &description->locations;
    size_t listed = MIN(MAX(lines, 4) - 2, MAX_LISTED_SITES);
    listed = finding->member_count <= listed + 1 ? finding->member_count : listed;
    for (size_t i = 0; i < listed; i++)
        write_member(writer, finding->members[i],
                     shared->count > 0 ? &shared->items[description->owner] : NULL);
    if (listed < finding->member_count)
        fprintf(writer->out, INDENT "  ... %s more sites\n",
                format_count(finding->member_count - listed).text);
    write_callers(writer->out, description);
}

/* The native frames may be too many for these to be seen. Returns whether there are any. */
static bool write_python_lines(const struct entry_writer *writer, const struct finding *finding)
{
    AUTO_FREE location_array locations = {0};
    symbolize_stack(writer->findings->symbolizer, finding->members[0]->stack, &locations);
    AUTO_FREE char *lines = describe_python_lines(&locations);
    if (lines)
        fprintf(writer->out, INDENT "from %s\n", lines);
    return lines;
}

void write_finding_entry(const struct entry_writer *writer, const struct finding *finding,
                         size_t rank, size_t more_lines)
{
    CLEANUP(site_description_deinit) struct site_description description;
    findings_describe_shared(writer->findings, finding, &description);
    AUTO_FREE char *evidence = explain_finding(writer->findings, finding);
    write_figures(writer, finding, rank);
    write_evidence(writer, finding, &description, evidence);
    if (more_lines == 0)
        return;
    more_lines -= write_python_lines(writer, finding);
    write_candidates(writer->out, &description);
    if (description.has_several_lines)
        write_members(writer, finding, &description, more_lines);
    else
        write_first_stack(writer, finding, more_lines);
}

void write_site_entry(const struct entry_writer *writer, const struct site_row *row, size_t rank)
{
    struct finding alone = finding_of_row(&row);
    CLEANUP(site_description_deinit) struct site_description description;
    findings_describe(writer->findings, row, &description);
    AUTO_FREE char *evidence = explain_verdict(writer->findings, row);
    write_figures(writer, &alone, rank);
    write_evidence(writer, &alone, &description, evidence);
    write_candidates(writer->out, &description);
    write_stack(writer->out, &description.locations, SIZE_MAX);
}
