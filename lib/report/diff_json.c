#include "report/diff_report.h"
#include "report/json_value.h"

static json_t *describe_total(const struct run_total *total)
{
    return OBJECT({"leaks", value_of_count(total->leaks)},
                  {"bytes_per_second", value_of_real(total->bytes_per_second)},
                  {"bytes_per_cycle", value_of_real(total->bytes_per_cycle)},
                  {"unfreed_bytes", value_of_count(total->bytes)},
                  {"findings", value_of_count(total->findings)});
}

static json_t *describe_state(const struct digest_site *site)
{
    if (!site)
        return json_null();
    return OBJECT(
        {"id", json_string(site->id)}, {"verdict", json_string(verdict_name(site->verdict))},
        {"blocks", value_of_count(site->held.blocks)}, {"bytes", value_of_count(site->held.bytes)},
        {"bytes_per_second", value_of_real(site->bytes_per_second)},
        {"bytes_per_cycle", value_of_real(site->bytes_per_cycle)});
}

static void write_row(FILE *out, const struct difference *difference,
                      const struct digest_site *site)
{
    const location_array *locations = &site->locations;
    json_t *frames = json_array();
    ARRAY_FOR_EACH(location, locations)
        json_array_append_new(frames, value_of_frame(location));
    json_t *row =
        OBJECT({"change", json_string(outcome_name(difference->outcome))},
               {"name", value_of_text(locations->count > 0 ? locations->items[site->owner].function
                                                           : NULL)},
               {"before", describe_state(difference->before)},
               {"after", describe_state(difference->after)}, {"frames", frames});
    write_json_value(out, row);
}

static void write_site(FILE *out, void *context, size_t index)
{
    const struct difference *difference = &((const difference_array *)context)->items[index];
    write_row(out, difference, difference_site(difference));
}

static void write_finding(FILE *out, void *context, size_t index)
{
    const struct difference *difference = &((const difference_array *)context)->items[index];
    write_row(out, difference, difference_leak(difference));
}

static void add_warnings(json_t *list, const char *run, const struct warnings *warnings)
{
    ARRAY_FOR_EACH(message, &warnings->messages) {
        AUTO_FREE char *text = must_format("%s: %s", run, *message);
        json_array_append_new(list, value_of_text(text));
    }
}

void write_diff_json(FILE *out, const struct comparison *comparison)
{
    write_json_start(out);
    write_json_member(out, "resource", value_of_text(comparison->before->resource.name));
    write_json_member(out, "compared_by",
                      json_string(comparison->is_by_cycle ? "cycle" : "second"));
    write_json_member(out, "before", describe_total(&comparison->total_before));
    write_json_member(out, "after", describe_total(&comparison->total_after));
    difference_array leaks = comparison->leaks;
    difference_array others = comparison->others;
    difference_array findings = comparison->findings;
    write_json_table(out, "findings", &findings, findings.count, write_finding);
    write_json_table(out, "leaks", &leaks, leaks.count, write_site);
    write_json_table(out, "others", &others, others.count, write_site);
    json_t *warnings = json_array();
    add_warnings(warnings, "before", &comparison->before->warnings);
    add_warnings(warnings, "after", &comparison->after->warnings);
    write_json_end(out, "warnings", warnings);
}
