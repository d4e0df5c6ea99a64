#include "report/html/page_stacks.h"

#include "report/html/page_json.h"
#include "report/stack_text.h"

/* These keep one stack under 1 MB. */
enum {
    NAME_LIMIT = 400,
    PLACE_LIMIT = 120,
    INNER_FRAMES = 192,
    OUTER_FRAMES = 64,
};

/* Takes the frame, and returns its index. */
static json_t *intern_frame(struct page_frames *frames, json_t *frame)
{
    AUTO_FREE char *key = must_exist(json_dumps(frame, JSON_COMPACT));
    uint32_t index = string_set_intern(&frames->known, key, strlen(key));
    if (index == json_array_size(frames->list)) {
        frames->size += page_json_size(frame) + 1;
        json_array_append(frames->list, frame);
    }
    json_decref(frame);
    return json_integer(index);
}

/* [name, place, is inlined], and then the whole name if that one is shortened. */
static json_t *describe_frame(const struct location *location)
{
    AUTO_FREE char *name = location_short_label(location);
    AUTO_FREE char *whole_name = location_label(location);
    AUTO_FREE char *place = location_place(location);
    json_t *frame = json_pack("[o o i]", page_text(name, NAME_LIMIT), page_text(place, PLACE_LIMIT),
                              location->is_inlined);
    if (strcmp(name, whole_name) != 0)
        json_array_append_new(frame, page_text(whole_name, NAME_LIMIT));
    return frame;
}

static json_t *describe_fold(const struct stretch *stretch, size_t last)
{
    return json_pack("[o o o o]", value_of_count(last), value_of_count(stretch->length),
                     value_of_count(stretch->repeats), value_of_count(stretch->more));
}

/* "stack" is innermost first and shortened, and "folds" says where it had recursion. The middle of
 * a very deep stack becomes one frame that says so. */
static void add_stack(struct page_frames *frames, json_t *described,
                      const location_array *locations)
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
                json_array_append_new(stack, intern_frame(frames, frame));
            }
        }
        if ((stretch->repeats > 1 || stretch->more > 0) && listed == stretch->length)
            json_array_append_new(folds, describe_fold(stretch, json_array_size(stack) - 1));
    }
    json_object_set_new(described, "stack", stack);
    json_object_set_new(described, "folds", folds);
}

void page_add_description(struct page_frames *frames, json_t *described,
                          const struct site_description *description)
{
    const location_array *locations = &description->locations;
    add_stack(frames, described, locations);
    json_object_set_new(described, "library",
                        value_of_count(MIN(count_hidden_wrappers(locations), INNER_FRAMES - 1)));
    if (locations->count > 0)
        json_object_set_new(
            described, "owner",
            intern_frame(frames, describe_frame(&locations->items[description->owner])));
    json_object_set_new(described, "isUnder", json_boolean(description->is_under));

    json_t *types = json_array();
    for (size_t i = 0; i < description->type_count; i++)
        json_array_append_new(types, page_text(description->types[i], NAME_LIMIT));
    json_object_set_new(described, "types", types);
}
