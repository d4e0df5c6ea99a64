/* A Python heap while its objects are being found, and the ways to read it. */
#pragma once

#include "process/image/reader.h"
#include "python/interpreter.h"
#include "scan/objects/runtime.h"

#define KEYS_WORDS 5 /* the longer of the two headers that a dict's keys have had */

/* The classes whose objects are understood. A subclass is CLASS_OTHER. */
enum class_kind {
    CLASS_OTHER,
    CLASS_STR,
    CLASS_ATOM, /* another that refers to nothing */
    CLASS_TUPLE,
    CLASS_LIST,
    CLASS_SET,
    CLASS_DICT,
    CLASS_MODULE,
    CLASS_FUNCTION,
    CLASS_CELL,
    CLASS_CODE,
    CLASS_FRAME,
    CLASS_GENERATOR,
    CLASS_WEAK,
    CLASS_BUILT_IN_CODE, /* a function or a descriptor that is written in C */
};

struct python_class {
    uint64_t address, flags;
    const char *name;
    enum class_kind kind;
    enum class_kind base_kind; /* its own, or that of the nearest base that has one */
    uint64_t basic_size, item_size;
    uint64_t cached_keys; /* the names of its instances' attributes */
    int64_t dict_offset;  /* 0 if they have none, or it is managed or unknown */
    uint32_t before;      /* the bytes of an object's block that precede it */
    uint32_t shape;
};

struct python_heap {
    const struct objects_request *request;
    const struct python_sighting *sighting;
    const struct python_layout *layout;
    struct objects *objects;

    /* Three, since a dict, its keys and their names lie apart. */
    struct word_reader reader, table_reader, name_reader;
    struct python_memory kept, exact; /* the image, and its source as it is by now */
    struct process_image unread;
    struct word_reader source_reader;

    struct number_set class_addresses;
    ARRAY(struct python_class) classes;
    /* The same, for objects too large for a pool, which have a second guard. */
    ARRAY(struct python_class) large_classes;
    uint32_t guard_size; /* before each block, where the allocator has its debugging hooks */

    struct number_set identifiers; /* the addresses of strings */
    struct number_set name_addresses;
    ARRAY(const char *) names;
    word_array modules;
    word_array long_lived; /* the generators and closures whose code has few others */
};

struct python_heap *python_heap_create(const struct objects_request *request,
                                       const struct python_sighting *sighting,
                                       const struct python_layout *layout, struct objects *objects);
void python_heap_destroy(struct python_heap **place);

/* For a python_memory, with a word_reader. */
bool read_kept(void *reader, uint64_t address, void *into, size_t size);

static inline uint64_t heap_word(struct python_heap *heap, uint64_t address)
{
    return read_word(&heap->reader, address);
}

/* NULL if there is none at that address. */
static inline const struct python_class *class_at(const struct python_heap *heap, uint64_t address)
{
    const uint32_t id = number_set_find(&heap->class_addresses, address);
    return id == NO_ID ? NULL : &heap->classes.items[id];
}

const struct python_class *class_of_object(struct python_heap *heap, uint64_t object);
bool is_of_kind(struct python_heap *heap, uint64_t object, enum class_kind kind);
/* Whether the word is a count of references above zero. */
bool is_count(const struct process_image *image, uint64_t word);

/* These three last as long as the objects. NULL if it is no string, or cannot be read. */
const char *name_in_string(struct python_heap *heap, uint64_t string);
/* Only if some code uses it as a name, since an attribute may also be made from data. */
const char *identifier_in(struct python_heap *heap, uint64_t string);
const char *name_in_c(struct python_heap *heap, uint64_t text);

/* Empty unless it is a tuple, and only the first of very many. */
struct address_range items_of_tuple(struct python_heap *heap, uint64_t tuple);
/* NOLINTBEGIN(bugprone-macro-parentheses): `at` is being declared. */
#define FOR_EACH_ITEM(at, heap, tuple)                                                       \
    for (struct address_range at##s = items_of_tuple(heap, tuple); at##s.end; at##s.end = 0) \
        for (uint64_t at = at##s.start; at < at##s.end; at += WORD_SIZE)
/* NOLINTEND(bugprone-macro-parentheses) */

/* For identifier_in. */
void note_identifiers(struct python_heap *heap, uint64_t code);

typedef ARRAY(const char *) name_list;

/* Those of a frame of that code, in their order. One that is unknown is NULL. */
name_list names_of_locals(struct python_heap *heap, uint64_t code);

/* Of all interpreters. */
word_array list_python_threads(struct python_heap *heap);

/* The entries of a dict's keys. */
struct dict_entries {
    uint64_t end;                      /* of the room for them */
    uint64_t first_key, stride, count; /* a value follows its key, unless the dict has its own */
};

bool may_be_keys(const struct python_layout *layout, const uint64_t *words);
struct dict_entries entries_of_keys(const struct python_layout *layout, struct word_reader *reader,
                                    uint64_t keys);
/* Where the first value is, in an array that a dict or an instance points to. */
uint64_t first_value(const struct python_layout *layout, uint64_t values);

/* Where an instance has its attributes. All that it lacks is 0. */
struct attributes {
    uint64_t dict, keys;
    uint64_t values; /* else they are beside the keys */
};

/* `reader` is near the object, and `dict_reader` is for its dict. */
struct attributes attributes_of(const struct python_heap *heap, struct word_reader *reader,
                                struct word_reader *dict_reader, const struct python_class *class,
                                uint64_t object);
struct attributes attributes_in_dict(struct word_reader *reader, uint64_t dict);
/* The frame of a generator or a frame object, if it has one of its own that may run or has locals;
 * else 0. */
uint64_t frame_of(const struct python_heap *heap, struct word_reader *reader,
                  const struct python_class *class, uint64_t object);

/* A frame may have a tag on a reference. */
static inline uint64_t untagged(uint64_t reference)
{
    return reference & ~UINT64_C(3);
}
