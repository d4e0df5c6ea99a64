#include "scan/names/dwarf/parts.h"

#include "base/text.h"

enum {
    MAX_DEPTH = 8,  /* of structs in structs; the standard library's containers take six */
    MAX_STEPS = 512 /* for one question, since a damaged file can make a type contain itself */
};

/* What is left of a type without its pointers and arrays. Sets `is_behind` if it had a pointer. */
static struct shape *innermost(struct shape *shape, bool *is_behind)
{
    for (int i = 0;
         i < MAX_DEPTH && shape && (shape->kind == SHAPE_POINTER || shape->kind == SHAPE_ARRAY);
         i++) {
        *is_behind |= shape->kind == SHAPE_POINTER;
        shape = shape_inner(shape);
    }
    return shape;
}

/* Each unit has its own copy of a type. */
static bool is_same_type(const struct shape *a, const struct shape *b)
{
    return a == b || (a->name && b->name && strcmp(a->name, b->name) == 0);
}

static bool is_string(const struct shape *shape)
{
    return shape->name && (strcmp(shape->name, "std::string") == 0 ||
                           starts_with(shape->name, "std::basic_string<"));
}

/* Whether a value of that shape has a pointer to `wanted`, or with NULL, to any data. */
/* NOLINTNEXTLINE(misc-no-recursion): the steps are counted. */
static bool has_pointer(struct shape *shape, const struct shape *wanted, int depth, int *steps)
{
    bool is_behind = false;
    shape = innermost(shape, &is_behind);
    if (!shape || --*steps < 0 || is_string(shape))
        return false;
    if (is_behind)
        return wanted ? is_same_type(shape, wanted) : shape->kind != SHAPE_OPAQUE || shape->name;
    ARRAY_FOR_EACH(field, shape_fields(shape))
        if (depth < MAX_DEPTH && has_pointer(field->shape, wanted, depth + 1, steps))
            return true;
    return false;
}

static bool is_node(struct shape *record)
{
    return has_pointer(record, record, 0, &(int){MAX_STEPS});
}

/* The struct that makes the member a part, or NULL. A table of functions does not. */
static struct shape *part_in(const struct field *field)
{
    struct shape *inner = innermost(field->shape, &(bool){false});
    if (!field->name || !inner)
        return NULL;
    const bool is_part = inner->kind == SHAPE_OPAQUE
                             ? inner->name != NULL
                             : has_pointer(inner, NULL, 0, &(int){MAX_STEPS});
    return is_part ? inner : NULL;
}

/* The head and the tail of a list are one part, and so are a hash table's old and new buckets. */
static bool count_parts(struct shape *shape)
{
    struct shape *first = NULL;
    bool is_first_behind = false;
    ARRAY_FOR_EACH(field, shape_fields(shape)) {
        struct shape *part = part_in(field);
        bool is_behind = false;
        innermost(field->shape, &is_behind);
        if (part && first &&
            !(is_behind && is_first_behind && is_same_type(part, first) && is_node(part)))
            return true;
        is_first_behind = first ? is_first_behind : is_behind;
        first = first ?: part;
    }
    return false;
}

bool shape_has_parts(struct shape *shape)
{
    if (!shape->was_divided)
        shape->has_parts = shape->kind == SHAPE_RECORD && !shape_is_standard(shape) &&
                           !is_node(shape) && count_parts(shape);
    shape->was_divided = true;
    return shape->has_parts;
}

char *path_to_pointer(struct shape *shape, uint64_t offset)
{
    AUTO_FREE char *path = must_strdup("");
    for (int depth = 0; depth < MAX_DEPTH && shape->kind == SHAPE_RECORD; depth++) {
        const struct field *field = field_at(shape, offset);
        if (!field)
            return NULL;
        if (is_programmers_name(field->name))
            must_append(&path, "", ".%s", field->name);
        offset -= field->offset;
        shape = field->shape;
    }
    return shape->kind == SHAPE_POINTER ? must_strdup(path) : NULL;
}
