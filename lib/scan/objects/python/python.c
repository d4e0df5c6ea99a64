#include "scan/objects/python/python.h"

#include "scan/heap/common/variables.h"
#include "scan/objects/python/census.h"
#include "scan/objects/python/classes.h"
#include "scan/objects/python/places.h"
#include "scan/objects/python/pools.h"

#define OTHER_BUILD 0x100U
#define HEAD_WORDS 12 /* of any object */
#define TYPE_WORDS 160
#define LONGEST_KEPT_NAME 128

_Static_assert(sizeof((struct sighting){0}.places) == (1 + MOST_INTERPRETERS) * WORD_SIZE, "");

static bool recognize(const struct process_image *image, struct sighting *sighting)
{
    struct word_reader reader = {.image = image};
    AUTO_FREE range_array variables = find_variables(image);
    struct python_sighting found;
    if (!find_python(&(struct python_memory){read_kept, &reader, NULL}, &variables, &found))
        return false;
    sighting->variant = found.minor | (found.is_other_build ? OTHER_BUILD : 0);
    sighting->places[0] = found.type_of_types;
    memcpy(&sighting->places[1], found.interpreters, sizeof found.interpreters);
    return true;
}

static struct python_sighting python_of(const struct sighting *sighting)
{
    return (struct python_sighting){sighting->variant & ~OTHER_BUILD,
                                    sighting->variant & OTHER_BUILD,
                                    sighting->places[0],
                                    {sighting->places[1], sighting->places[2]}};
}

/* Of a string only a name is kept, and of other objects what tells their size and state. */
static size_t words_to_keep(const struct python_layout *layout, const uint64_t *object, size_t left)
{
    const uint64_t length = object[PY_SIZE / WORD_SIZE];
    const uint64_t state = object[PY_STR_STATE / WORD_SIZE];
    if (left > PY_TYPE_FLAGS / WORD_SIZE && length < TYPE_WORDS && state - 1 < UINT16_MAX &&
        (object[PY_TYPE_FLAGS / WORD_SIZE] & ~(uint64_t)UINT32_MAX) == 0 &&
        object[PY_TYPE_FLAGS / WORD_SIZE] & PY_FLAG_READY && object[PY_TYPE_NAME / WORD_SIZE] &&
        state % WORD_SIZE <= 1 && object[PY_TYPE_ITEM_SIZE / WORD_SIZE] <= PY_MEMBER_SIZE)
        return TYPE_WORDS + length * PY_MEMBER_SIZE / WORD_SIZE;
    if ((state & PY_STR_FORM) != PY_STR_PLAIN_ASCII || length > UINT32_MAX)
        return HEAD_WORDS;
    const bool is_name = state & PY_STR_INTERNED && length <= LONGEST_KEPT_NAME;
    return is_name ? (layout->ascii_size + length) / WORD_SIZE + 1 : PY_STR_STATE / WORD_SIZE + 1;
}

static void keep_records(const struct word_filter *filter, const struct sighting *sighting,
                         struct raw_part *raw)
{
    (void)filter;
    const struct python_layout *layout = python_layout_of(sighting->variant);
    const size_t count = layout ? raw->size / WORD_SIZE : 0;
    for (size_t i = 0; i < count; i += 2) {
        const uint64_t *words = &raw->words[i];
        if (!is_live_count(words[0]))
            continue;
        const bool is_object =
            raw_keeps(raw, i + 1) && words[1] % WORD_SIZE == 0 && words[1] > PAGE;
        if (is_object)
            raw_keep_all(raw, i, words_to_keep(layout, words, count - i));
        else if (may_be_keys(layout, words))
            raw_keep_all(raw, i, KEYS_WORDS);
    }
    for (size_t i = 0; i < count; i += PAGE_WORDS)
        if ((raw->start + i * WORD_SIZE) % layout->pool_size == 0)
            raw_keep_all(raw, i, sizeof(struct python_pool) / WORD_SIZE);
    /* A type may have begun in the part before. */
    raw_keep_all(raw, 0, MIN(count, TYPE_WORDS));
}

static enum walk_outcome walk(const struct walk_request *request, struct heap_layout *layout)
{
    const struct python_layout *python = python_layout_of(request->sighting->variant);
    return python ? walk_pools(request, python, layout) : WALK_UNUSED;
}

static void find_objects(const struct objects_request *request, struct objects *objects)
{
    const struct python_sighting found = python_of(request->sighting);
    CLEANUP(python_heap_destroy)
    struct python_heap *heap =
        python_heap_create(request, &found, python_layout_of(request->sighting->variant), objects);
    AUTO_FREE char *fault = !heap->layout ? describe_unknown_python(&found) : find_classes(heap);
    if (fault) {
        warnings_add(request->warnings, "%s, so its objects have no classes or variables", fault);
        objects_deinit(objects);
        return;
    }
    take_census(heap);
    name_places(heap);
    ranges_merge(&objects->unheld);
    AUTO_FREE char *name = must_format("CPython 3.%u", found.minor);
    objects->runtime = objects_keep(objects, name);
    objects->collects = python_collects(&heap->exact, found.interpreters[0]);
}

const struct runtime python_runtime = {{"pymalloc", recognize, keep_records, walk}, find_objects};
