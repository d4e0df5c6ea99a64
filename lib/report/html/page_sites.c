#include "report/html/page_sites.h"

#include "report/html/page_json.h"
#include "report/stack_text.h"
#include "report/words/wording.h"

/* The site that passes the budget is the last, and the other limits keep it under 1 MB. */
enum {
    BYTE_BUDGET = 2000000,
    NAME_LIMIT = 400,
    PLACE_LIMIT = 120,
    EVIDENCE_LIMIT = 1000,
    INNER_FRAMES = 192,
    OUTER_FRAMES = 64,
};

struct site_list {
    const struct findings *findings;
    json_t *sites, *frames;
    struct string_set known_frames;
    size_t size;
};

/* Takes the frame, and returns its index. */
static json_t *intern_frame(struct site_list *list, json_t *frame)
{
    AUTO_FREE char *key = must_exist(json_dumps(frame, JSON_COMPACT));
    uint32_t index = string_set_intern(&list->known_frames, key, strlen(key));
    if (index == json_array_size(list->frames)) {
        list->size += page_json_size(frame) + 1;
        json_array_append(list->frames, frame);
    }
    json_decref(frame);
    return json_integer(index);
}

/* [name, place, is inlined] */
static json_t *describe_frame(const struct location *location)
{
    AUTO_FREE char *name = location_label(location);
    AUTO_FREE char *place = location_place(location);
    return json_pack("[o o i]", page_text(name, NAME_LIMIT), page_text(place, PLACE_LIMIT),
                     location->is_inlined);
}

static json_t *describe_fold(const struct stretch *stretch, size_t last)
{
    return json_pack("[o o o o]", value_of_count(last), value_of_count(stretch->length),
                     value_of_count(stretch->repeats), value_of_count(stretch->more));
}

/* "stack" is innermost first and shortened, and "folds" says where it had recursion. The middle of
 * a very deep stack becomes one frame that says so. */
static void add_stack(struct site_list *list, json_t *site, const location_array *locations)
{
    AUTO_FREE stretch_array stretches = {0};
    backtrace_shorten(locations, &stretches);
    size_t depth = 0;
    ARRAY_FOR_EACH(stretch, &stretches)
        depth += stretch->length;

    json_t *stack = json_array();
    json_t *folds = json_array();
    size_t level = 0;
    ARRAY_FOR_EACH(stretch, &stretches) {
        size_t listed = 0;
        for (size_t i = 0; i < stretch->length; i++, level++) {
            bool is_listed = level < INNER_FRAMES || level + OUTER_FRAMES >= depth;
            listed += is_listed;
            if (is_listed || level == INNER_FRAMES) {
                struct location gap = {.function = "[frames left out]"};
                json_t *frame =
                    describe_frame(is_listed ? &locations->items[stretch->first + i] : &gap);
                json_array_append_new(stack, intern_frame(list, frame));
            }
        }
        if ((stretch->repeats > 1 || stretch->more > 0) && listed == stretch->length)
            json_array_append_new(folds, describe_fold(stretch, json_array_size(stack) - 1));
    }
    json_object_set_new(site, "stack", stack);
    json_object_set_new(site, "folds", folds);
}

static void add_names(struct site_list *list, json_t *site, const struct site_row *row)
{
    CLEANUP(site_description_deinit) struct site_description description;
    findings_describe(list->findings, row, &description);
    const location_array *locations = &description.locations;
    add_stack(list, site, locations);
    if (locations->count > 0)
        json_object_set_new(
            site, "owner",
            intern_frame(list, describe_frame(&locations->items[description.owner])));

    json_t *types = json_array();
    for (size_t i = 0; i < description.type_count; i++)
        json_array_append_new(types, page_text(description.types[i], NAME_LIMIT));
    json_object_set_new(site, "types", types);
}

static json_t *describe_site(struct site_list *list, const struct site_row *row)
{
    const struct site *site = row->site;
    AUTO_FREE char *evidence = explain_verdict(list->findings, row);
    json_t *described = OBJECT(
        {"id", json_string(row->id)}, {"verdict", json_string(verdict_name(row->verdict))},
        {"evidence", page_text(evidence, EVIDENCE_LIMIT)},
        {"bytes", value_of_count(site->held.bytes)}, {"blocks", value_of_count(site->held.blocks)},
        {"allocations", value_of_count(site->allocations)}, {"frees", value_of_count(site->frees)},
        {"smallest", value_of_count(row->smallest)}, {"largest", value_of_count(row->largest)},
        {"rate", value_of_real(row->bytes_per_second)},
        {"perCycle", value_of_real(row->bytes_per_cycle)}, {"period", value_of_real(row->period)},
        {"complete", json_boolean(row->end == STACK_END_COMPLETE)},
        {"history", page_history(&site->history, false)});
    add_names(list, described, row);
    return described;
}

size_t page_add_sites(json_t *data, const struct findings *findings, size_t max_sites)
{
    struct site_list list = {.findings = findings, .sites = json_array(), .frames = json_array()};
    size_t count = 0;
    for (; count < MIN(max_sites, findings->sites.count) && list.size < BYTE_BUDGET; count++) {
        json_t *site = describe_site(&list, &findings->sites.items[count]);
        list.size += page_json_size(site) + 1;
        json_array_append_new(list.sites, site);
    }
    string_set_deinit(&list.known_frames);
    json_object_set_new(data, "sites", list.sites);
    json_object_set_new(data, "frames", list.frames);
    return count;
}
