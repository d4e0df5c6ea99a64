#include "scan/names/dwarf/members.h"

#include "base/text.h"
#include "scan/names/dwarf/containers.h"

enum {
    MAX_NESTING = 32
};

/* Old code declares such an array with one element. */
static bool is_open_array(struct shape *shape)
{
    return shape->kind == SHAPE_ARRAY && shape_inner(shape) && shape->size <= shape->inner->size;
}

bool shape_is_open_ended(struct shape *shape)
{
    const field_array *fields = shape_fields(shape);
    struct shape *last = fields->count > 0 ? ARRAY_LAST(fields)->shape : NULL;
    /* clang only declares a class that another library defines, so its size is unknown. */
    return last && (is_open_array(last) || last->kind == SHAPE_OPAQUE);
}

const struct field *field_at(struct shape *record, uint64_t offset)
{
    const field_array *fields = shape_fields(record);
    size_t count = ARRAY_COUNT_UP_TO(fields, offset, offset);
    if (count == 0)
        return NULL;
    const struct field *field = &fields->items[count - 1];
    bool is_inside = offset - field->offset < field->shape->size ||
                     (count == fields->count && is_open_array(field->shape));
    return is_inside ? field : NULL;
}

/* A union's pointer has a type only if no other member could be one. */
static const struct field *only_pointer(struct shape *shape)
{
    const struct field *found = NULL;
    ARRAY_FOR_EACH(field, shape_fields(shape)) {
        if (field->shape->kind == SHAPE_SCALAR)
            continue;
        if (found || field->shape->kind != SHAPE_POINTER)
            return NULL;
        found = field;
    }
    return found;
}

bool is_programmers_name(const char *member)
{
    return member && (member[0] != '_' || !(member[1] == '_' || starts_with(member, "_M_")));
}

struct slot slot_at(struct shape *shape, uint64_t offset)
{
    struct slot slot = {0};
    struct shape *node = NULL;
    for (int i = 0; i < MAX_NESTING && shape && shape->kind >= SHAPE_ARRAY; i++) {
        if (shape->kind == SHAPE_ARRAY) {
            shape = shape_inner(shape);
            offset %= shape && shape->size ? shape->size : 1;
            slot.is_unclear |= !shape || shape->size <= 1;
            continue;
        }
        node = container_node(shape) ?: node;
        slot.is_unclear |= shape->kind == SHAPE_UNION;
        const struct field *field =
            shape->kind == SHAPE_UNION ? only_pointer(shape) : field_at(shape, offset);
        if (!field)
            return slot;
        if (!slot.member && is_programmers_name(field->name))
            slot.member = field->name;
        offset -= field->offset;
        shape = field->shape;
    }
    slot.is_pointer = shape && shape->kind == SHAPE_POINTER && offset == 0;
    slot.pointee = slot.is_pointer ? shape_inner(shape) : NULL;
    if (node && slot.pointee)
        slot.pointee = container_pointee(node, slot.pointee);
    return slot;
}
