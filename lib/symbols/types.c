#include "symbols/types.h"

#include "base/text.h"

#include <dwarf.h>

struct collection {
    struct unit_types *types;
    ARRAY(Dwarf_Die) units;   /* the unit, and those that dwz moved its types to */
    struct number_set listed; /* of those units */
};

static bool referenced(Dwarf_Die *die, unsigned name, Dwarf_Die *target)
{
    Dwarf_Attribute attribute;
    return dwarf_formref_die(dwarf_attr(die, name, &attribute), target) != NULL;
}

/* What stands before the name in source code, or NULL if it is not a record type. */
static const char *record_keyword(Dwarf_Die *die)
{
    switch (dwarf_tag(die)) {
    case DW_TAG_structure_type:
        return "struct ";
    case DW_TAG_class_type:
        return "class ";
    case DW_TAG_union_type:
        return "union ";
    default:
        return NULL;
    }
}

static void add_type(struct unit_types *types, Dwarf_Die *named, const char *keyword, int size)
{
    static const char *const system_files[] = {"/usr/include/*", "/usr/lib/*",   "*/include/c++/*",
                                               "<built-in>",     "*/<built-in>", NULL};
    const char *name = dwarf_diename(named);
    if (!name || size <= 0)
        return;
    const char *file = dwarf_decl_file(named);
    bool is_system = file ? matches_any(file, system_files) : name[0] == '_';
    ARRAY_PUSH(&types->types,
               (struct sized_type){(uint64_t)size, must_format("%s%s", keyword, name), is_system});
}

static void add_unit(struct collection *collection, Dwarf_Die unit)
{
    if (number_set_intern(&collection->listed, (uintptr_t)unit.addr) == collection->units.count)
        ARRAY_PUSH(&collection->units, unit);
}

static bool collect(Dwarf_Die *die, void *context)
{
    struct collection *collection = context;
    int tag = dwarf_tag(die);
    Dwarf_Die target;
    if (record_keyword(die))
        add_type(collection->types, die, record_keyword(die), dwarf_bytesize(die));
    else if (tag == DW_TAG_typedef && referenced(die, DW_AT_type, &target) &&
             record_keyword(&target) && !dwarf_diename(&target))
        add_type(collection->types, die, "", dwarf_bytesize(&target));
    else if (tag == DW_TAG_imported_unit && referenced(die, DW_AT_import, &target))
        add_unit(collection, target);
    return tag != DW_TAG_inlined_subroutine && tag != DW_TAG_enumeration_type;
}

static int compare_types(const void *left, const void *right)
{
    const struct sized_type *a = left;
    const struct sized_type *b = right;
    return COMPARE(a->size, b->size) ?: COMPARE(a->is_system, b->is_system) ?: strcmp(a->name, b->name);
}

static void load(struct unit_types *types, struct debug_unit *unit)
{
    struct collection collection = {.types = types};
    add_unit(&collection, unit->body);
    for (size_t i = 0; i < collection.units.count; i++) {
        Dwarf_Die next = collection.units.items[i];
        debug_walk(&next, collect, &collection);
    }
    ARRAY_FREE(&collection.units);
    number_set_deinit(&collection.listed);
    ARRAY_SORT(&types->types, compare_types);
    types->is_loaded = true;
}

size_t unit_types_find(struct unit_types *types, struct debug_unit *unit, uint64_t size,
                       const char **names, size_t limit)
{
    if (!types->is_loaded)
        load(types, unit);
    size_t first = size > 0 ? ARRAY_COUNT_UP_TO(&types->types, size, size - 1) : 0;
    size_t count = 0;
    for (size_t i = first; i < types->types.count && count < limit; i++) {
        const struct sized_type *type = &types->types.items[i];
        if (type->size != size || type->is_system != types->types.items[first].is_system)
            break;
        if (count == 0 || strcmp(names[count - 1], type->name) != 0)
            names[count++] = type->name;
    }
    return count;
}

void unit_types_deinit(struct unit_types *types)
{
    ARRAY_FOR_EACH(type, &types->types)
        free(type->name);
    ARRAY_FREE(&types->types);
}
