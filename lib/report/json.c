/* The JSON report. docs/formats.md describes its keys. */
#include "report/conclusion_json.h"
#include "report/format.h"
#include "report/json_value.h"
#include "report/scan/scan_json.h"
#include "report/words/notes.h"
#include "report/words/reach_words.h"
#include "report/words/wording.h"

#include <math.h>

/* A frame is in a great many backtraces, and is put into JSON only once. */
struct frame_texts {
    struct number_set keys;
    ARRAY(char *) texts;
};

struct tables {
    const struct findings *findings;
    struct frame_texts frames;
    pid_array *pids; /* by finding */
};

static json_t *seconds_or_null(const struct findings *findings, nanoseconds time)
{
    return value_of_real(findings->trace.has_times ? to_seconds(time) : NAN);
}

static json_t *describe_processes(const struct findings *findings)
{
    json_t *list = json_array();
    ARRAY_FOR_EACH(process, &findings->processes)
        json_array_append_new(
            list, OBJECT({"pid", value_of_known_count(process->pid > 0, (uint64_t)process->pid)},
                         {"name", value_of_text(process->name)}));
    return list;
}

static json_t *describe_sizes(const struct sampling *sampling)
{
    return sampling->has_sizes ? OBJECT({"smallest", value_of_count(sampling->smallest)},
                                        {"largest", value_of_count(sampling->largest)})
                               : json_null();
}

/* Adds how sure its bytes are. */
static json_t *with_interval(json_t *members, const struct findings *findings,
                             const struct estimate *estimate, uint64_t bytes)
{
    bool is_sampled = findings->trace.sampling.interval > 0;
    struct interval interval = estimate_interval(estimate, bytes);
    json_object_set_new(members, "samples", value_of_known_count(is_sampled, estimate->samples));
    json_object_set_new(members, "bytes_low", value_of_known_count(is_sampled, interval.low));
    json_object_set_new(members, "bytes_high", value_of_known_count(is_sampled, interval.high));
    return members;
}

static json_t *describe_trace(const struct findings *findings)
{
    const struct trace_summary *trace = &findings->trace;
    return OBJECT(
        {"events", value_of_count(trace->events)},
        {"duration", seconds_or_null(findings, findings->trace.duration)},
        {"lost_events", value_of_known_count(trace->loss_is_known, trace->lost)},
        {"lost_frees", value_of_known_count(trace->loss_is_attributed, trace->lost_frees)},
        {"truncated", json_boolean(trace->truncated)},
        {"sample_bytes",
         value_of_known_count(trace->sampling.interval > 0, trace->sampling.interval)},
        {"sizes", describe_sizes(&trace->sampling)},
        {"complete_stacks", value_of_real(findings->stacks.complete_share)},
        {"processes", describe_processes(findings)});
}

static json_t *describe_window(const struct findings *findings)
{
    return OBJECT({"from", seconds_or_null(findings, findings->window.from)},
                  {"to", seconds_or_null(findings, findings->window.to)});
}

static json_t *describe_totals(const struct findings *findings)
{
    const struct totals *totals = &findings->totals;
    return OBJECT({"allocations", value_of_count(totals->allocations)},
                  {"frees", value_of_count(totals->frees)},
                  {"failed_allocations", value_of_count(totals->failed_allocations)},
                  {"unknown_frees", value_of_count(totals->unknown_frees)},
                  {"unfreed_blocks", value_of_count(totals->held.blocks)},
                  {"unfreed_bytes", value_of_count(totals->held.bytes)},
                  {"peak_bytes", value_of_count(totals->peak_bytes)},
                  {"peak_time", seconds_or_null(findings, totals->peak_time)},
                  {"suppressed_bytes", value_of_count(findings->suppressed.held.bytes)},
                  {"suppressed_blocks", value_of_count(findings->suppressed.held.blocks)},
                  {"missed_frees", value_of_count(totals->missed_frees)},
                  {"untracked_allocations", value_of_count(totals->untracked_allocations)},
                  {"unpaired_entries", value_of_count(totals->unpaired_entries)},
                  {"unpaired_returns", value_of_count(totals->unpaired_returns)},
                  {"discarded_by_exec", value_of_count(totals->discarded_by_exec)});
}

static json_t *describe_growth(const struct growth *growth)
{
    return OBJECT(
        {"leaks", value_of_count(growth->sites[VERDICT_LEAK])},
        {"leaked_bytes", value_of_count(growth->held[VERDICT_LEAK].bytes)},
        {"bytes_per_second", value_of_real(growth->bytes_per_second)},
        {"bytes_per_cycle", value_of_real(growth->bytes_per_cycle)},
        {"cycles", value_of_known_count(growth->cycles > 0, growth->cycles)},
        {"rss_bytes", growth->rss_bytes >= 0 ? value_of_bytes(growth->rss_bytes) : json_null()},
        {"rss_share", value_of_real(growth->rss_share)});
}

static json_t *describe_rss(const struct findings *findings)
{
    const struct account *account = &findings->conclusion.account;
    const struct memory_trend *trend = &account->trend;
    if (trend->direction <= DIRECTION_LEVEL || account->rows.count == 0)
        return json_null();
    const struct account_row *row = account->rows.items;
    const bool may_be_unseen = findings->is_one_size || findings->trace.sampling.interval > 0;
    const char *cause = row_has_blocks(row)                             ? "traced"
                        : row->kind == ROW_FREE                         ? "fragmentation"
                        : row->kind == ROW_UNEXPLAINED && may_be_unseen ? NULL
                                                                        : "outside";
    const double seconds = to_seconds(trend->span);
    return OBJECT({"bytes", value_of_bytes(round(fabs(trend->per_second) * seconds))},
                  {"seconds", value_of_real(seconds)},
                  {"bytes_per_second", value_of_real(trend->per_second)},
                  {"cause", value_of_text(cause)});
}

static json_t *describe_others(const struct findings *findings)
{
    json_t *list = json_array();
    ARRAY_FOR_EACH(other, &findings->overview.others)
        json_array_append_new(
            list, OBJECT({"resource", value_of_text(other->resource.name)},
                         {"unit", json_string(other->resource.has_sizes ? "bytes" : "handles")},
                         {"leaks", value_of_count(other->growth.sites[VERDICT_LEAK])},
                         {"bytes_per_second", value_of_real(other->growth.bytes_per_second)}));
    return list;
}

static json_t *describe_suppressions(const struct findings *findings)
{
    json_t *list = json_array();
    ARRAY_FOR_EACH(hidden, &findings->suppressed_by_rule)
        if (hidden->sites > 0)
            json_array_append_new(list, OBJECT({"name", value_of_text(hidden->rule->name)},
                                               {"file", value_of_text(hidden->rule->path)},
                                               {"line", value_of_count(hidden->rule->line)},
                                               {"sites", value_of_count(hidden->sites)},
                                               {"blocks", value_of_count(hidden->held.blocks)},
                                               {"bytes", value_of_count(hidden->held.bytes)}));
    return list;
}

static void write_size(FILE *out, void *context, size_t index)
{
    const struct size_row *row = &((struct tables *)context)->findings->sizes.items[index];
    write_json_value(out, OBJECT({"size", value_of_count(row->size)},
                                 {"blocks", value_of_count(row->held.blocks)},
                                 {"bytes", value_of_count(row->held.bytes)},
                                 {"allocations", value_of_count(row->allocations)}));
}

/* `known` is NULL for locations that are not a whole stack. */
static void write_frames(FILE *out, struct frame_texts *known, const location_array *locations)
{
    uint64_t depth = 0; /* among the inlined calls of one frame */
    for (size_t i = 0; i < locations->count; i++) {
        const struct location *location = &locations->items[i];
        depth = i > 0 && location[-1].is_inlined && location[-1].frame == location->frame
                    ? depth + 1
                    : 0;
        fputs(i > 0 ? ", " : "", out);
        if (!known) {
            write_json_value(out, value_of_frame(location));
            continue;
        }
        char **text = ARRAY_AT_GROWING(
            &known->texts, number_set_intern(&known->keys, depth << 32 | location->frame));
        if (!*text)
            *text = text_of_value(value_of_frame(location), 0);
        fputs(*text, out);
    }
}

static json_t *name_of(const struct site_description *description)
{
    const location_array *locations = &description->locations;
    return value_of_text(locations->count > 0 ? locations->items[description->owner].function
                                              : NULL);
}

/* Takes over `members`. */
static void write_with_frames(FILE *out, json_t *members, struct frame_texts *known,
                              const location_array *locations)
{
    AUTO_FREE char *text = text_of_value(members, JSON_EMBED);
    fprintf(out, "{%s, \"frames\": [", text);
    write_frames(out, known, locations);
    fputs("]}", out);
}

static json_t *describe_site(const struct findings *findings, const struct site_row *row,
                             const struct site_description *description)
{
    const struct site *site = row->site;
    AUTO_FREE char *evidence = explain_verdict(findings, row);
    return OBJECT(
        {"id", json_string(row->id)}, {"name", name_of(description)},
        {"finding", json_string(findings->list.items[row->finding].id)},
        {"verdict", json_string(verdict_name(row->verdict))},
        {"reason", json_string(reason_name(row->judgement.reason))},
        {"evidence", json_string(evidence)}, {"runtime", value_of_text(row->runtime)},
        {"blocks", value_of_count(site->held.blocks)}, {"bytes", value_of_count(site->held.bytes)},
        {"smallest", value_of_count(row->smallest)}, {"largest", value_of_count(row->largest)},
        {"allocations", value_of_count(site->allocations)}, {"frees", value_of_count(site->frees)},
        {"bytes_per_second", value_of_real(row->bytes_per_second)},
        {"bytes_per_cycle", value_of_real(row->bytes_per_cycle)},
        {"period", value_of_real(row->period)},
        {"complete", json_boolean(row->end == STACK_END_COMPLETE)},
        {"stack_end", json_string(stack_end_name(row->end))},
        {"type_candidates", value_of_texts(description->types, description->type_count)});
}

static void write_site(FILE *out, void *context, size_t index)
{
    struct tables *tables = context;
    const struct site_row *row = &tables->findings->sites.items[index];
    CLEANUP(site_description_deinit) struct site_description description;
    findings_describe(tables->findings, row, &description);
    json_t *members = with_interval(describe_site(tables->findings, row, &description),
                                    tables->findings, &row->estimate, row->site->held.bytes);
    write_with_frames(out, members, &tables->frames, &description.locations);
}

static json_t *list_sites(const struct finding *finding)
{
    json_t *ids = json_array();
    for (size_t i = 0; i < finding->member_count; i++)
        json_array_append_new(ids, json_string(finding->members[i]->id));
    return ids;
}

static json_t *list_pids(const pid_array *pids)
{
    json_t *list = json_array();
    ARRAY_FOR_EACH(pid, pids)
        json_array_append_new(list, json_integer(*pid));
    return list;
}

/* Adds what the scan says of it. */
static json_t *with_reach(json_t *members, const struct findings *findings,
                          const struct finding *finding)
{
    const struct reach *reach = &finding->reach;
    bool is_known = reach->tested.blocks > 0;
    bool is_proven = is_known && !findings->scan.closing.result.lacks_proof;
    bool has_holder = reach->holder && reach->holder->kind != HOLDER_UNKNOWN;
    AUTO_FREE char *words = describe_reach(findings, finding);
    uint64_t lost_blocks = (uint64_t)((unsigned __int128)reach->lost.blocks * finding->held.blocks /
                                      finding_traced_blocks(finding));
    json_object_update_new(
        members,
        OBJECT({"reach", value_of_text(words)},
               {"scanned_blocks", value_of_known_count(words, reach->tested.blocks)},
               {"unreachable_blocks", value_of_known_count(is_proven, lost_blocks)},
               {"unreachable_bytes", value_of_known_count(is_proven, reach->lost.bytes)},
               {"holder", value_of_text(has_holder ? reach->holder->name : NULL)},
               {"pinned_bytes",
                value_of_known_count(words && findings->scan.closing.result.slack.is_known,
                                     (uint64_t)reach->pinned)},
               {"older_bytes",
                value_of_known_count(is_known && !findings->scan.closing.result.is_traced_only,
                                     reach->older.bytes)}));
    return members;
}

static void write_finding(FILE *out, void *context, size_t index)
{
    struct tables *tables = context;
    const struct finding *finding = &tables->findings->list.items[index];
    CLEANUP(site_description_deinit) struct site_description description;
    findings_describe_shared(tables->findings, finding, &description);
    AUTO_FREE char *evidence = explain_finding(tables->findings, finding);
    json_t *members = OBJECT({"id", json_string(finding->id)}, {"name", name_of(&description)},
                             {"verdict", json_string(verdict_name(finding->verdict))},
                             {"reason", json_string(reason_name(finding->judgement.reason))},
                             {"evidence", json_string(evidence)}, {"sites", list_sites(finding)},
                             {"pids", list_pids(&tables->pids[index])},
                             {"blocks", value_of_count(finding->held.blocks)},
                             {"bytes", value_of_count(finding->held.bytes)},
                             {"ended_bytes", value_of_count(finding->ended.bytes)},
                             {"smallest", value_of_count(finding->smallest)},
                             {"largest", value_of_count(finding->largest)},
                             {"bytes_per_second", value_of_real(finding->bytes_per_second)},
                             {"bytes_per_cycle", value_of_real(finding->bytes_per_cycle)});
    with_interval(members, tables->findings, &finding->estimate, finding->held.bytes);
    write_with_frames(out, with_reach(members, tables->findings, finding),
                      finding->member_count == 1 ? &tables->frames : NULL, &description.locations);
}

static void write_tables(FILE *out, const struct findings *findings,
                         const struct report_options *options)
{
    struct tables tables = {.findings = findings, .pids = findings_list_pids(findings)};
    write_json_table(out, "findings", &tables, report_limit(options, findings->list.count),
                     write_finding);
    for (size_t i = 0; i < findings->list.count; i++)
        ARRAY_FREE(&tables.pids[i]);
    free(tables.pids);
    write_json_table(out, "leaks_by_size", &tables, report_limit(options, findings->sizes.count),
                     write_size);
    write_json_table(out, "leaks_by_backtrace", &tables,
                     report_limit(options, findings->sites.count), write_site);
    ARRAY_FREE_EACH(text, &tables.frames.texts, free(*text));
    number_set_deinit(&tables.frames.keys);
}

static struct error *write_json(FILE *out, const struct findings *findings,
                                const struct report_options *options)
{
    const struct warnings *warnings = &findings->warnings;
    const struct subject subject = subject_of_findings(findings);
    CLEANUP(notes_deinit) note_array notes = list_notes(findings);
    write_json_start(out);
    write_json_member(out, "resource", value_of_text(findings->resource.name));
    write_json_member(out, "unit", json_string(findings->resource.has_sizes ? "bytes" : "handles"));
    write_conclusion_json(out, &subject);
    write_json_member(out, "trace", describe_trace(findings));
    write_json_member(out, "window", describe_window(findings));
    write_json_member(out, "totals", describe_totals(findings));
    write_json_member(out, "growth", describe_growth(&findings->growth));
    write_json_member(out, "rss", describe_rss(findings));
    write_json_member(out, "other_resources", describe_others(findings));
    write_tables(out, findings, options);
    write_json_member(out, "scan",
                      value_of_scan(&findings->scan.closing, &findings->scan.gains, options->top));
    write_json_member(out, "suppressions", describe_suppressions(findings));
    write_json_member(out, "notes", value_of_texts((const char *const *)notes.items, notes.count));
    write_json_end(
        out, "warnings",
        value_of_texts((const char *const *)warnings->messages.items, warnings->messages.count));
    return NULL;
}

const struct report_format json_format = {"json", write_json, report_rows_wanted,
                                          .has_tables = true, .has_headline = true};
