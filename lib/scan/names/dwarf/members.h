/* What lies at an offset in a value of a known shape. */
#pragma once

#include "scan/names/dwarf/shapes.h"

struct slot {
    bool is_pointer;
    bool is_unclear;       /* in a union or in raw bytes, where there may be a pointer or not */
    const char *member;    /* the outermost that a programmer named, or NULL */
    struct shape *pointee; /* NULL if unknown */
};

struct slot slot_at(struct shape *shape, uint64_t offset);

/* Else it is NULL, or a name that is reserved for the standard library. */
bool is_programmers_name(const char *member);

/* The member of a struct or class that has the offset, or NULL. */
const struct field *field_at(struct shape *record, uint64_t offset);

/* Whether it ends in an array that goes on for as long as its block does. */
bool shape_is_open_ended(struct shape *shape);
