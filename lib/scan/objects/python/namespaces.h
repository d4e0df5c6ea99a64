/* Lists the variables of a module, a class, an instance, a function or a frame. */
#pragma once

#include "scan/objects/python/heap.h"

struct variable_slot {
    uint64_t address;
    const char *prefix, *name;
};

typedef ARRAY(struct variable_slot) slot_list;

/* Without those that Python itself defines, such as `__doc__`. */
slot_list variables_of(struct python_heap *heap, uint64_t object);
/* Either its arguments, or the others. */
slot_list locals_of(struct python_heap *heap, uint64_t frame, uint64_t code, bool are_arguments);

/* 0 unless it is a dict with that key. */
uint64_t value_in_dict(struct python_heap *heap, uint64_t dict, const char *key);
word_array values_of_dict(struct python_heap *heap, uint64_t dict);
