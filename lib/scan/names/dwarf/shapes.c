#include "scan/names/dwarf/shapes.h"

#include "base/text.h"

#include <dwarf.h>

enum {
    MAX_REFERENCES = 16 /* in one chain of typedefs or pointers, which a damaged file may close */
};

void shapes_deinit(struct shapes *shapes)
{
    ARRAY_FREE_EACH(shape, &shapes->made,
                    (free((*shape)->name), ARRAY_FREE(&(*shape)->fields), free(*shape)));
    ARRAY_FREE(&shapes->of_die);
    number_set_deinit(&shapes->dies);
}

struct shape *shape_make(struct shapes *shapes, enum shape_kind kind, uint64_t size, char *name)
{
    struct shape *shape = must_alloc(1, sizeof *shape);
    *shape = (struct shape){kind, (*shapes->next_id)++, size, name, shapes, .is_expanded = true};
    ARRAY_PUSH(&shapes->made, shape);
    return shape;
}

static enum shape_kind kind_of(Dwarf_Die *type)
{
    int tag = dwarf_tag(type);
    if (is_record_tag(tag) && !dwarf_hasattr(type, DW_AT_declaration))
        return tag == DW_TAG_union_type ? SHAPE_UNION : SHAPE_RECORD;
    if (tag == DW_TAG_pointer_type || tag == DW_TAG_reference_type ||
        tag == DW_TAG_rvalue_reference_type)
        return SHAPE_POINTER;
    if (tag == DW_TAG_base_type || tag == DW_TAG_enumeration_type)
        return SHAPE_SCALAR;
    return tag == DW_TAG_array_type ? SHAPE_ARRAY : SHAPE_OPAQUE;
}

/* The units that dwz makes name no language. */
static bool is_from_c(Dwarf_Die *type, const char *name)
{
    Dwarf_Die unit;
    int language = dwarf_diecu(type, &unit, NULL, NULL) ? dwarf_srclang(&unit) : -1;
    if (language == -1)
        return dwarf_tag(type) != DW_TAG_class_type && !strpbrk(name, "<:");
    return language == DW_LANG_C89 || language == DW_LANG_C || language == DW_LANG_C99 ||
           language == DW_LANG_C11;
}

static char *name_of(const struct shapes *shapes, Dwarf_Die *type, const char *alias)
{
    int tag = dwarf_tag(type);
    enum shape_kind kind = kind_of(type);
    if (kind == SHAPE_POINTER || kind == SHAPE_ARRAY)
        return NULL;
    AUTO_FREE char *name = debug_record_name(shapes->data, type);
    if (name && is_record_tag(tag) && is_from_c(type, name))
        return must_format("%s %s", tag == DW_TAG_union_type ? "union" : "struct", name);
    return name || alias ? must_strdup(name ?: alias) : NULL;
}

/* Takes off typedefs and qualifiers, and returns the name of the innermost typedef. */
static const char *peel(Dwarf_Die *type)
{
    const char *alias = NULL;
    for (int i = 0; i < MAX_REFERENCES; i++) {
        int tag = dwarf_tag(type);
        if (tag == DW_TAG_typedef)
            alias = dwarf_diename(type);
        bool is_wrapper = tag == DW_TAG_typedef || tag == DW_TAG_const_type ||
                          tag == DW_TAG_volatile_type || tag == DW_TAG_restrict_type ||
                          tag == DW_TAG_atomic_type;
        if (!debug_follow(type, is_wrapper ? DW_AT_type : DW_AT_signature, type))
            break;
    }
    return alias;
}

static struct shape *shape_of_type(struct shapes *shapes, Dwarf_Die type)
{
    const char *alias = peel(&type);
    if (is_record_tag(dwarf_tag(&type)) && dwarf_hasattr(&type, DW_AT_declaration)) {
        AUTO_FREE char *name = debug_record_name(shapes->data, &type);
        if (name)
            debug_find_record(shapes->data, name, &type);
    }
    uint32_t id = number_set_intern(&shapes->dies, (uintptr_t)type.addr);
    if (id < shapes->of_die.count)
        return shapes->of_die.items[id];

    Dwarf_Word size = 0;
    if (dwarf_aggregate_size(&type, &size) != 0)
        size = 0;
    struct shape *shape = shape_make(shapes, kind_of(&type), size, name_of(shapes, &type, alias));
    shape->die = type;
    shape->is_expanded = false;
    ARRAY_PUSH(&shapes->of_die, shape);
    return shape;
}

struct shape *shape_of_typed(struct shapes *shapes, Dwarf_Die *typed)
{
    Dwarf_Die type;
    return debug_follow(typed, DW_AT_type, &type) ? shape_of_type(shapes, type) : NULL;
}

struct shape *shape_by_name(struct shapes *shapes, const char *name)
{
    Dwarf_Die type;
    return debug_find_record(shapes->data, name, &type) ? shape_of_type(shapes, type) : NULL;
}

/* Leaves out what has no fixed place, and empty classes, which overlap their neighbours. */
static void add_field(struct shape *record, Dwarf_Die *member)
{
    int tag = dwarf_tag(member);
    if ((tag != DW_TAG_member && tag != DW_TAG_inheritance) ||
        dwarf_hasattr(member, DW_AT_declaration) || dwarf_hasattr(member, DW_AT_bit_size))
        return;
    struct field field = {0, dwarf_diename(member), shape_of_typed(record->owner, member)};
    Dwarf_Attribute place;
    if (dwarf_attr(member, DW_AT_data_member_location, &place) &&
        dwarf_formudata(&place, &field.offset) != 0)
        return;
    if (field.shape && (field.shape->kind != SHAPE_RECORD || field.shape->size > 1))
        ARRAY_PUSH(&record->fields, field);
}

static int compare_fields(const void *left, const void *right)
{
    const struct field *a = left;
    const struct field *b = right;
    return COMPARE(a->offset, b->offset) ?: COMPARE(a->shape->size, b->shape->size);
}

static void expand(struct shape *shape)
{
    shape->is_expanded = true;
    Dwarf_Die member;
    if (shape->kind == SHAPE_POINTER || shape->kind == SHAPE_ARRAY) {
        shape->inner = shape_of_typed(shape->owner, &shape->die);
    } else if (shape->kind >= SHAPE_RECORD && dwarf_child(&shape->die, &member) == 0) {
        do
            add_field(shape, &member);
        while (dwarf_siblingof(&member, &member) == 0);
        ARRAY_SORT(&shape->fields, compare_fields);
    }
}

struct shape *shape_inner(struct shape *shape)
{
    if (!shape->is_expanded)
        expand(shape);
    return shape->inner;
}

const field_array *shape_fields(struct shape *shape)
{
    if (!shape->is_expanded)
        expand(shape);
    return &shape->fields;
}

bool shape_is_standard(const struct shape *shape)
{
    return shape->name && starts_with(shape->name, "std::");
}

char *shape_spelling(struct shape *shape)
{
    AUTO_FREE char *suffix = must_strdup("");
    for (int i = 0; i < MAX_REFERENCES && shape; i++, shape = shape_inner(shape)) {
        if (shape->kind != SHAPE_POINTER && shape->kind != SHAPE_ARRAY)
            break;
        char *longer = must_format("%s%s", shape->kind == SHAPE_POINTER ? "*" : "[]", suffix);
        free(suffix);
        suffix = longer;
    }
    const char *unnamed = shape && shape->kind >= SHAPE_RECORD ? "struct {...}" : "void";
    return must_format("%s%s%s", shape && shape->name ? shape->name : unnamed,
                       *suffix == '*' ? " " : "", suffix);
}
