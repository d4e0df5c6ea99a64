/* The JSON report. Rows are built and written one at a time, so a long table costs no memory. */
#include "base/text.h"
#include "report/report.h"

#include <inttypes.h>
#include <jansson.h>

enum {
    SCHEMA = 1
};

static json_t *text_or_null(const char *text)
{
    if (!text)
        return json_null();
    AUTO_FREE char *printable = text_printable(text);
    return json_string(printable);
}

static json_t *count(uint64_t number)
{
    return json_integer((json_int_t)MIN(number, INT64_MAX));
}

static json_t *count_or_null(bool is_known, uint64_t number)
{
    return is_known ? count(number) : json_null();
}

static json_t *real_or_null(bool is_known, double number)
{
    return is_known ? json_real(number) : json_null();
}

static json_t *hex(uint64_t number)
{
    return json_sprintf("0x%" PRIx64, number);
}

struct member {
    const char *key;
    json_t *value;
};

static json_t *object_of(const struct member *members, size_t member_count)
{
    json_t *object = must_exist(json_object());
    for (size_t i = 0; i < member_count; i++)
        json_object_set_new_nocheck(object, members[i].key, must_exist(members[i].value));
    return object;
}

#define OBJECT(...)                           \
    object_of((struct member[]){__VA_ARGS__}, \
              sizeof((struct member[]){__VA_ARGS__}) / sizeof(struct member))

static json_t *describe_processes(const struct findings *findings)
{
    json_t *list = json_array();
    ARRAY_FOR_EACH(heap, &findings->ledger->heaps) {
        int32_t pid = (*heap)->pid;
        const struct process *process = replay_find_process(findings->replay, pid);
        json_array_append_new(list, OBJECT({"pid", count_or_null(pid > 0, (uint64_t)pid)},
                                           {"name", text_or_null(process ? process->name : NULL)}));
    }
    return list;
}

static json_t *describe_trace(const struct findings *findings)
{
    const struct replay *replay = findings->replay;
    const struct trace_facts *trace = &replay->trace;
    return OBJECT(
        {"events", count(trace->samples)},
        {"duration", real_or_null(trace->has_times, to_seconds(replay->now))},
        {"lost_events", count_or_null(trace->loss_is_known, trace->lost)},
        {"lost_frees", count_or_null(trace->loss_is_attributed, replay_lost_releases(replay))},
        {"truncated", json_boolean(trace->truncated)},
        {"complete_stacks", json_real(findings_complete_share(findings))},
        {"processes", describe_processes(findings)});
}

static json_t *describe_totals(const struct totals *totals)
{
    return OBJECT({"allocations", count(totals->allocations)}, {"frees", count(totals->frees)},
                  {"failed_allocations", count(totals->failed_allocations)},
                  {"unknown_frees", count(totals->unknown_frees)},
                  {"unfreed_blocks", count(totals->held.blocks)},
                  {"unfreed_bytes", count(totals->held.bytes)},
                  {"peak_bytes", count(totals->peak_bytes)}, {"suppressed_bytes", json_null()},
                  {"missed_frees", count(totals->missed_frees)},
                  {"untracked_allocations", count(totals->untracked_allocations)},
                  {"unpaired_entries", count(totals->unpaired_entries)},
                  {"unpaired_returns", count(totals->unpaired_returns)},
                  {"discarded_by_exec", count(totals->discarded_by_exec)});
}

static json_t *describe_size(const struct findings *findings, size_t index)
{
    const struct size_row *row = &findings->sizes.items[index];
    return OBJECT({"size", count(row->size)}, {"blocks", count(row->held.blocks)},
                  {"bytes", count(row->held.bytes)}, {"allocations", count(row->allocations)});
}

static json_t *describe_frames(const location_array *locations)
{
    json_t *frames = json_array();
    ARRAY_FOR_EACH(location, locations)
        json_array_append_new(frames,
                              OBJECT({"function", text_or_null(location->function)},
                                     {"file", text_or_null(location->file)},
                                     {"line", count_or_null(location->line > 0, location->line)},
                                     {"module", text_or_null(location->module)},
                                     {"offset", hex(location->offset)},
                                     {"inlined", json_boolean(location->is_inlined)}));
    return frames;
}

static json_t *list_texts(const char *const *texts, size_t text_count)
{
    json_t *list = json_array();
    for (size_t i = 0; i < text_count; i++)
        json_array_append_new(list, text_or_null(texts[i]));
    return list;
}

static json_t *describe_site(const struct findings *findings, size_t index)
{
    const struct site_row *row = &findings->sites.items[index];
    const struct site *site = row->site;
    CLEANUP(site_description_deinit) struct site_description description;
    findings_describe(findings, row, &description);
    const location_array *locations = &description.locations;
    return OBJECT(
        {"id", json_string(row->id)},
        {"name",
         text_or_null(locations->count > 0 ? locations->items[description.owner].function : NULL)},
        {"verdict", json_null()}, {"blocks", count(site->held.blocks)},
        {"bytes", count(site->held.bytes)}, {"allocations", count(site->allocations)},
        {"frees", count(site->frees)}, {"bytes_per_second", json_null()},
        {"bytes_per_cycle", json_null()}, {"period", json_null()},
        {"complete", json_boolean(row->end == STACK_END_COMPLETE)},
        {"stack_end", json_string(stack_end_name(row->end))},
        {"type_candidates", list_texts(description.types, description.type_count)},
        {"frames", describe_frames(locations)});
}

static void write_value(FILE *out, json_t *value)
{
    AUTO_FREE char *text = must_exist(json_dumps(value, JSON_ENCODE_ANY | JSON_REAL_PRECISION(15)));
    fputs(text, out);
    json_decref(value);
}

static void write_member(FILE *out, const char *key, json_t *value)
{
    fprintf(out, "  \"%s\": ", key);
    write_value(out, value);
    fputs(",\n", out);
}

static void write_table(FILE *out, const char *key, const struct findings *findings, size_t rows,
                        json_t *(*describe)(const struct findings *, size_t))
{
    fprintf(out, "  \"%s\": [", key);
    for (size_t i = 0; i < rows && !ferror(out); i++) {
        fputs(i > 0 ? ",\n    " : "\n    ", out);
        write_value(out, describe(findings, i));
    }
    fputs(rows > 0 ? "\n  ],\n" : "],\n", out);
}

struct error *write_json(FILE *out, const struct findings *findings,
                         const struct report_options *options)
{
    const struct warnings *warnings = &findings->replay->warnings;
    fputs("{\n", out);
    write_member(out, "schema", count(SCHEMA));
    write_member(out, "resource", text_or_null(findings->resource->name));
    write_member(out, "unit", json_string(findings->resource->has_sizes ? "bytes" : "handles"));
    write_member(out, "trace", describe_trace(findings));
    write_member(out, "totals", describe_totals(&findings->ledger->totals));
    write_table(out, "leaks_by_size", findings, report_limit(options, findings->sizes.count),
                describe_size);
    write_table(out, "leaks_by_backtrace", findings, report_limit(options, findings->sites.count),
                describe_site);
    fputs("  \"warnings\": ", out);
    write_value(
        out, list_texts((const char *const *)warnings->messages.items, warnings->messages.count));
    fputs("\n}\n", out);
    return NULL;
}
