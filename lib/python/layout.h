/* Where each version of CPython keeps what is read of it: offsets in bytes, for a 64-bit build with
 * the GIL. tests/programs/python_layout.c checks them all against that version's headers. */
#pragma once

#include "base/compiler.h"

/* These are the same in all known versions. */
enum {
    PY_TYPE = 8,
    PY_SIZE = 16,
    PY_LINKS_SIZE = 16,   /* the collector's, before an object */
    PY_MANAGED_SIZE = 16, /* before those, for its attributes */
    PY_MANAGED_VALUES = -32,
    PY_MANAGED_DICT = -24,

    PY_TYPE_NAME = 24,
    PY_TYPE_BASIC_SIZE = 32,
    PY_TYPE_ITEM_SIZE = 40,
    PY_TYPE_FLAGS = 168,
    PY_TYPE_WEAK_LIST = 208,
    PY_TYPE_MEMBERS = 240,
    PY_TYPE_BASE = 256,
    PY_TYPE_DICT = 264,
    PY_TYPE_DICT_OFFSET = 288,
    PY_MEMBER_SIZE = 40,

    PY_STR_STATE = 32,
    PY_BYTES_DATA = 32,
    PY_LIST_ITEMS = 24,
    PY_SET_TABLE = 40,
    PY_SET_SMALL_TABLE = 64,
    PY_SET_SMALL_ENTRIES = 8,
    PY_DICT_KEYS = 32,
    PY_DICT_VALUES = 40,
    PY_MODULE_DICT = 16,
    PY_CELL_VALUE = 16,
    PY_WEAK_TARGET = 16,
    PY_WEAK_LINKS = 40,
    PY_FRAME_OBJECT_FRAME = 24,

    PY_BLOCK_UNIT = 16,
    PY_BLOCK_SIZES = 32,
    PY_GUARD_SIZE = 16, /* before each block, under the allocator's debugging hooks */

    PY_THREAD_NEXT = 8,
    PY_THREAD_INTERPRETER = 16,
    PY_GENERATION_SIZE = 24,
    PY_GENERATIONS_AFTER_ENABLED = 12,
};

#define PY_FLAG_INLINE_VALUES (UINT64_C(1) << 2)
#define PY_FLAG_MANAGED_WEAK_LIST (UINT64_C(1) << 3)
#define PY_FLAG_MANAGED_DICT (UINT64_C(1) << 4)
#define PY_FLAG_HEAP_TYPE (UINT64_C(1) << 9)
#define PY_FLAG_READY (UINT64_C(1) << 12)
#define PY_FLAG_COLLECTED (UINT64_C(1) << 14)
#define PY_FLAG_EXCEPTION (UINT64_C(1) << 30)
#define PY_FLAG_TYPE (UINT64_C(1) << 31)

/* Of a string's state. */
#define PY_STR_INTERNED 0x03U
#define PY_STR_FORM 0x7cU
#define PY_STR_PLAIN_ASCII 0x64U

/* Where an instance has its attributes until it is asked for a dict. */
enum python_attributes {
    ATTRIBUTES_IN_DICT,
    ATTRIBUTES_BESIDE_DICT, /* in an array, by a pointer of its own */
    ATTRIBUTES_FOR_DICT,    /* the same, by a tagged pointer in the dict's place */
    ATTRIBUTES_INLINE,
};

enum python_line_form {
    LINES_BY_STARTS,
    LINES_BY_RANGES,
    LINES_WITH_COLUMNS,
};

/* A member that a version lacks is 0. */
struct python_layout {
    unsigned minor;
    enum python_attributes attributes;
    enum python_line_form lines;
    bool links_free_objects_by_count;
    uint32_t pool_size;
    uint32_t ascii_size, unicode_size, tuple_items, exception_traceback;
    struct {
        uint32_t size, name, cached_keys;
    } heap_type;
    struct {
        uint32_t code, globals, defaults, closure;
    } function;
    struct {
        uint32_t arguments, first_line, file, name, lines, instructions;
        uint32_t names, locals, cells, free_variables;
    } code;
    struct {
        uint32_t previous, code, globals, position, locals;
        /* A byte that is at least `least_entry` where the interpreter was entered from C. */
        uint32_t entry, least_entry;
        bool are_entries_empty;
        uint32_t in_object; /* where a frame object has its own; 0 if it is the frame */
    } frame;
    struct {
        uint32_t frame, state; /* without a state, it has only the frame's address */
    } generator;
    struct {
        uint32_t frame, id, trash;
        bool has_c_frame; /* which `frame` leads to first */
        uint32_t in_c_frame;
    } thread;
    struct {
        uint32_t threads, generations; /* or nearly, since a patch release may move them */
    } interpreter;
};

struct python_pool {
    uint32_t used, unused;
    uint64_t free_list;
    uint64_t next, previous; /* among the pools of its size that have room */
    uint32_t arena, size_index;
    uint32_t untouched, last_place; /* offsets of slots */
};

/* The size of its blocks; 0 if it is no pool's header. */
uint32_t pool_block_size(const struct python_layout *layout, const struct python_pool *header);

/* Whether an object's first word is a count of references above zero. The top bits may be flags,
 * and a free slot has an address there. */
static inline bool is_live_count(uint64_t word)
{
    return (uint32_t)word != 0 && (uint16_t)(word >> 32) == 0;
}

/* NULL if it is unknown. */
const struct python_layout *python_layout_of(unsigned minor);
