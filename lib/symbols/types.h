/* Guesses what a block is from its size. Nothing in a trace says so: these are candidates. */
#pragma once

#include "symbols/debug_index.h"

struct sized_type {
    uint64_t size;
    char *name;
    bool is_system; /* declared in a system header */
};

/* The structs, classes and unions that one unit knows. */
struct unit_types {
    bool is_loaded;
    ARRAY(struct sized_type) types;
};

void unit_types_deinit(struct unit_types *types);

/* Names up to `limit` types of exactly that size: the program's own, or else the system's. */
size_t unit_types_find(struct unit_types *types, struct debug_unit *unit, uint64_t size,
                       const char **names, size_t limit);
