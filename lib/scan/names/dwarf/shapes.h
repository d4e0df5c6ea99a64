/* A type's shape is where it keeps its pointers, and what they point to. Shapes are read from DWARF
 * as they are needed, once each, because millions of blocks ask the same few questions.
 *
 * A damaged file can make a type contain itself, so whoever descends must count the steps. */
#pragma once

#include "scan/names/dwarf/debug_data.h"

enum shape_kind {
    SHAPE_OPAQUE, /* void, a function, or a struct that is only declared */
    SHAPE_SCALAR,
    SHAPE_POINTER,
    SHAPE_ARRAY,
    SHAPE_RECORD,
    SHAPE_UNION,
};

struct field {
    uint64_t offset;
    const char *name; /* NULL for a base class and the like */
    struct shape *shape;
};

typedef ARRAY(struct field) field_array;

struct shape {
    enum shape_kind kind;
    uint32_t id;   /* dense, among the shapes of all modules */
    uint64_t size; /* 0 if unknown */
    char *name;    /* "struct client", "Session", "char"; NULL for a pointer or an array */
    struct shapes *owner;
    Dwarf_Die die;

    bool is_expanded;    /* the next two have been read */
    struct shape *inner; /* what it points to, or an array's element */
    field_array fields;  /* sorted */

    bool was_divided, has_parts; /* see parts.h */

    /* See containers.h. */
    bool was_recognized;
    struct shape *node, *buckets;
    const struct shape *links;
};

/* The shapes of one module. Set the first two members and leave the rest zero. */
struct shapes {
    const struct debug_data *data;
    uint32_t *next_id;
    struct number_set dies;
    ARRAY(struct shape *) of_die, made;
};

void shapes_deinit(struct shapes *shapes);

/* These three give NULL where DWARF does not tell. The first takes a variable or a member. */
struct shape *shape_of_typed(struct shapes *shapes, Dwarf_Die *typed);
struct shape *shape_by_name(struct shapes *shapes, const char *name);
struct shape *shape_inner(struct shape *shape);

const field_array *shape_fields(struct shape *shape);

/* One that no DIE describes, for the caller to fill in. It takes over `name`. */
struct shape *shape_make(struct shapes *shapes, enum shape_kind kind, uint64_t size, char *name);

/* Whether it is a class of the C++ library. */
bool shape_is_standard(const struct shape *shape);

/* As in a cast: "struct client *[]". The caller frees it. */
char *shape_spelling(struct shape *shape) NEVER_NULL;
