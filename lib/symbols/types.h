/* Guesses what a block is from its size. Nothing in a trace says so: these are candidates. */
#pragma once

#include "symbols/debug_index.h"

struct unit_types;

/* The structs, classes and unions of those units of a module that were asked about. All zeros is
 * empty. */
struct type_index {
    struct number_set units;
    ARRAY(struct unit_types) of_unit;
};

void type_index_deinit(struct type_index *index);

/* Names up to `limit` types of exactly that size from the function's unit: first those that the
 * function has pointers to, then the program's others. The system's come up only if there are none.
 */
size_t type_index_find(struct type_index *index, Dwarf_Die *function, uint64_t size,
                       const char **names, size_t limit);
