#include "scan/objects/python/heap.h"

#include "scan/names/mapped.h"

#define LARGEST_PLAIN_COUNT (1U << 22) /* a larger one may be a low address */
#define LEAST_IMMORTAL_COUNT (1U << 31)
#define MOST_ITEMS 4096
#define LARGEST_LOG_OF_KEYS 40

bool read_kept(void *reader, uint64_t address, void *into, size_t size)
{
    return read_bytes(reader, address, into, size);
}

struct python_heap *python_heap_create(const struct objects_request *request,
                                       const struct python_sighting *sighting,
                                       const struct python_layout *layout, struct objects *objects)
{
    struct python_heap *heap = must_alloc(1, sizeof *heap);
    heap->request = request;
    heap->sighting = sighting;
    heap->layout = layout;
    heap->objects = objects;
    heap->reader.image = heap->table_reader.image = heap->name_reader.image = request->image;
    heap->unread = image_as_in_source(request->image);
    heap->source_reader.image = &heap->unread;
    heap->kept = (struct python_memory){read_kept, &heap->name_reader, layout};
    heap->exact = (struct python_memory){read_kept, &heap->source_reader, layout};
    return heap;
}

void python_heap_destroy(struct python_heap **place)
{
    struct python_heap *heap = *place;
    number_set_deinit(&heap->class_addresses);
    ARRAY_FREE(&heap->classes);
    ARRAY_FREE(&heap->large_classes);
    number_set_deinit(&heap->name_addresses);
    ARRAY_FREE(&heap->names);
    ARRAY_FREE(&heap->modules);
    ARRAY_FREE(&heap->long_lived);
    number_set_deinit(&heap->identifiers);
    free(heap);
}

const struct python_class *class_of_object(struct python_heap *heap, uint64_t object)
{
    return object ? class_at(heap, heap_word(heap, object + PY_TYPE)) : NULL;
}

bool is_of_kind(struct python_heap *heap, uint64_t object, enum class_kind kind)
{
    const struct python_class *class = class_of_object(heap, object);
    return class && class->base_kind == kind;
}

bool is_count(const struct process_image *image, uint64_t word)
{
    const uint32_t count = (uint32_t)word;
    return is_live_count(word) && (count < LARGEST_PLAIN_COUNT || count >= LEAST_IMMORTAL_COUNT ||
                                   !image_region_at(image, word));
}

/* The image has the interned ones, which still serve if the process has gone. */
const char *name_in_string(struct python_heap *heap, uint64_t string)
{
    const uint32_t id = number_set_intern(&heap->name_addresses, string);
    if (id == heap->names.count) {
        const struct python_class *class =
            class_at(heap, python_word(&heap->kept, string + PY_TYPE));
        AUTO_FREE char *name =
            class && class->kind == CLASS_STR
                ? python_name(&heap->kept, string) ?: python_name(&heap->exact, string)
                : NULL;
        ARRAY_PUSH(&heap->names, objects_keep(heap->objects, name));
    }
    return heap->names.items[id];
}

const char *identifier_in(struct python_heap *heap, uint64_t string)
{
    return number_set_find(&heap->identifiers, string) != NO_ID ? name_in_string(heap, string)
                                                                : NULL;
}

const char *name_in_c(struct python_heap *heap, uint64_t text)
{
    const struct process_image *image = heap->request->image;
    const struct image_region *region = image_region_at(image, text);
    if (!region)
        return NULL;
    char bytes[LONGEST_PYTHON_NAME / 4];
    const size_t size = MIN(sizeof bytes, region->end - text);
    const struct mapped_file *file =
        region->is_writable ? NULL : mapped_file_open_at(heap->request->files, text);
    struct cursor cursor = file ? mapped_file_bytes(file, text) : cursor_over(bytes, size);
    if (!file && !read_kept(&heap->source_reader, text, bytes, size) &&
        !read_kept(&heap->name_reader, text, bytes, size))
        return NULL;
    const char *name = cursor_string(&cursor);
    return cursor.overrun || !*name || strlen(name) >= sizeof bytes
               ? NULL
               : objects_keep(heap->objects, name);
}

struct address_range items_of_tuple(struct python_heap *heap, uint64_t tuple)
{
    const uint64_t count =
        is_of_kind(heap, tuple, CLASS_TUPLE) ? heap_word(heap, tuple + PY_SIZE) : 0;
    const uint64_t first = tuple + heap->layout->tuple_items;
    return (struct address_range){first, first + MIN(count, MOST_ITEMS) * WORD_SIZE};
}

void note_identifiers(struct python_heap *heap, uint64_t code)
{
    FOR_EACH_ITEM(at, heap, read_word(&heap->table_reader, code + heap->layout->code.names))
    number_set_intern(&heap->identifiers, heap_word(heap, at));
}

name_list names_of_locals(struct python_heap *heap, uint64_t code)
{
    const __auto_type layout = &heap->layout->code;
    const uint32_t tuples[] = {layout->locals, layout->cells, layout->free_variables};
    name_list names = {0};
    for (size_t i = 0; i < COUNT_OF(tuples) && tuples[i] && is_of_kind(heap, code, CLASS_CODE); i++)
        FOR_EACH_ITEM(at, heap, heap_word(heap, code + tuples[i]))
    ARRAY_PUSH(&names, name_in_string(heap, heap_word(heap, at)));
    return names;
}

word_array list_python_threads(struct python_heap *heap)
{
    word_array threads = {0};
    for (size_t i = 0; i < MOST_INTERPRETERS && heap->sighting->interpreters[i]; i++) {
        const uint64_t list = python_thread_list(&heap->kept, heap->sighting->interpreters[i]);
        for (uint64_t thread = list ? heap_word(heap, list) : 0;
             thread && threads.count < MOST_ITEMS;
             thread = heap_word(heap, thread + PY_THREAD_NEXT))
            ARRAY_PUSH(&threads, thread);
    }
    return threads;
}

/* The older header has the size itself, and the newer the logarithms of it and of the index. */
static bool has_short_keys(const struct python_layout *layout)
{
    return layout->attributes != ATTRIBUTES_IN_DICT;
}

bool may_be_keys(const struct python_layout *layout, const uint64_t *words)
{
    if (!has_short_keys(layout))
        return __builtin_popcountll(words[1]) == 1 && words[3] <= words[1] && words[4] <= words[1];
    const unsigned log = (uint8_t)words[1];
    return log <= LARGEST_LOG_OF_KEYS && (uint8_t)(words[1] >> 8) - log <= 3 &&
           (words[2] | words[3]) >> log == 0;
}

struct dict_entries entries_of_keys(const struct python_layout *layout, struct word_reader *reader,
                                    uint64_t keys)
{
    uint64_t words[KEYS_WORDS];
    for (size_t i = 0; i < KEYS_WORDS; i++)
        words[i] = read_word(reader, keys + i * WORD_SIZE);
    if (!may_be_keys(layout, words))
        return (struct dict_entries){0};
    const bool is_short = has_short_keys(layout);
    const size_t header = KEYS_WORDS - is_short;
    const bool has_hashes = !is_short || (uint8_t)(words[1] >> 16) == 0;
    const uint64_t index = is_short ? UINT64_C(1) << (uint8_t)(words[1] >> 8)
                                    : words[1] * (words[1] <= UINT8_MAX    ? 1
                                                  : words[1] <= UINT16_MAX ? 2
                                                                           : 4);
    const uint64_t first = keys + header * WORD_SIZE + index;
    const uint64_t stride = (2 + has_hashes) * WORD_SIZE;
    const uint64_t room = words[header - 2] + words[header - 1];
    return (struct dict_entries){first + room * stride, first + has_hashes * WORD_SIZE, stride,
                                 words[header - 1]};
}

uint64_t first_value(const struct python_layout *layout, uint64_t values)
{
    return values + (layout->attributes == ATTRIBUTES_INLINE ? WORD_SIZE : 0);
}

struct attributes attributes_in_dict(struct word_reader *reader, uint64_t dict)
{
    return (struct attributes){dict, read_word(reader, dict + PY_DICT_KEYS),
                               read_word(reader, dict + PY_DICT_VALUES)};
}

/* The array of an instance that needs no dict for them; else 0. */
static uint64_t own_values(const struct python_heap *heap, struct word_reader *reader,
                           const struct python_class *class, uint64_t object)
{
    const uint64_t place = object + class->basic_size;
    switch (heap->layout->attributes) {
    case ATTRIBUTES_BESIDE_DICT:
        return read_word(reader, object + (uint64_t)PY_MANAGED_VALUES);
    case ATTRIBUTES_FOR_DICT: {
        const uint64_t either = read_word(reader, object + (uint64_t)PY_MANAGED_DICT);
        return either & 1 ? either + 1 : 0;
    }
    default: {
        const bool is_valid =
            class->flags & PY_FLAG_INLINE_VALUES && (uint8_t)(read_word(reader, place) >> 24);
        return is_valid ? place : 0;
    }
    }
}

struct attributes attributes_of(const struct python_heap *heap, struct word_reader *reader,
                                struct word_reader *dict_reader, const struct python_class *class,
                                uint64_t object)
{
    const bool is_managed = class->flags & PY_FLAG_MANAGED_DICT;
    const uint64_t values = is_managed ? own_values(heap, reader, class, object) : 0;
    if (values)
        return (struct attributes){0, class->cached_keys, values};
    const int64_t offset = is_managed ? PY_MANAGED_DICT : class->dict_offset;
    const uint64_t dict = offset ? read_word(reader, object + (uint64_t)offset) : 0;
    const struct python_class *own =
        dict ? class_at(heap, read_word(dict_reader, dict + PY_TYPE)) : NULL;
    return own && own->kind == CLASS_DICT ? attributes_in_dict(dict_reader, dict)
                                          : (struct attributes){0};
}

uint64_t frame_of(const struct python_heap *heap, struct word_reader *reader,
                  const struct python_class *class, uint64_t object)
{
    const struct python_layout *layout = heap->layout;
    if (class->kind == CLASS_FRAME) {
        const uint64_t own = object + layout->frame.in_object;
        return own == object || read_word(reader, object + PY_FRAME_OBJECT_FRAME) == own ? own : 0;
    }
    if (layout->generator.state == 0)
        return read_word(reader, object + layout->generator.frame);
    int8_t state;
    read_bytes(reader, object + layout->generator.state, &state, sizeof state);
    return state <= 0 ? object + layout->generator.frame : 0;
}
