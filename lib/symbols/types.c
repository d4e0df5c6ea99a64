#include "symbols/types.h"

#include "base/text.h"

#include <dwarf.h>

enum {
    MAX_REFERENCES = 16 /* in one chain of typedefs or origins, which a damaged file may close */
};

struct sized_type {
    uint64_t size;
    char *name;
    const void *record; /* its DIE's address */
    bool is_system;     /* declared in a system header */
};

struct unit_types {
    ARRAY(struct sized_type) types;
};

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

/* With the namespaces and classes around it. */
static char *qualified_name(Dwarf_Die *die, size_t depth)
{
    char *name = NULL;
    for (Dwarf_Die *scope = die - depth; scope < die; scope++)
        if ((dwarf_tag(scope) == DW_TAG_namespace || record_keyword(scope)) && dwarf_diename(scope))
            must_append(&name, "::", "%s", dwarf_diename(scope));
    must_append(&name, "::", "%s", dwarf_diename(die));
    return name;
}

static bool is_system_type(Dwarf_Die *type, const char *name)
{
    static const char *const files[] = {"/usr/include/*", "/usr/lib/*",   "*/include/c++/*",
                                        "<built-in>",     "*/<built-in>", NULL};
    /* Rust names no files for its types. */
    static const char *const names[] = {"std::*", "core::*", "alloc::*", "[&*(<]*", "__*", NULL};
    const char *file = debug_declaring_file(type);
    return matches_any(name, names) || (file && matches_any(file, files));
}

static void add_type(struct unit_types *types, Dwarf_Die *named, size_t depth, Dwarf_Die *record)
{
    int size = dwarf_bytesize(record);
    if (!dwarf_diename(named) || size <= 0)
        return;
    AUTO_FREE char *name = qualified_name(named, depth);
    ARRAY_PUSH(&types->types,
               (struct sized_type){(uint64_t)size,
                                   must_format("%s%s", record_keyword(named) ?: "", name),
                                   record->addr, is_system_type(named, name)});
}

static void add_unit(struct collection *collection, Dwarf_Die unit)
{
    if (number_set_intern(&collection->listed, (uintptr_t)unit.addr) == collection->units.count)
        ARRAY_PUSH(&collection->units, unit);
}

static bool collect(Dwarf_Die *die, size_t depth, void *context)
{
    struct collection *collection = context;
    int tag = dwarf_tag(die);
    Dwarf_Die target;
    if (record_keyword(die))
        add_type(collection->types, die, depth, die);
    else if (tag == DW_TAG_typedef && referenced(die, DW_AT_type, &target) &&
             record_keyword(&target) && !dwarf_diename(&target))
        add_type(collection->types, die, depth, &target);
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

static void load(struct unit_types *types, Dwarf_Die unit)
{
    struct collection collection = {.types = types};
    number_set_add(&collection.listed, (uintptr_t)unit.addr);
    ARRAY_PUSH(&collection.units, unit);
    for (size_t i = 0; i < collection.units.count; i++) {
        Dwarf_Die next = collection.units.items[i];
        debug_walk(&next, collect, &collection);
    }
    ARRAY_FREE(&collection.units);
    number_set_deinit(&collection.listed);
    ARRAY_SORT(&types->types, compare_types);
}

/* With link-time optimization the code lies in a unit without types, and refers to its source's. */
static Dwarf_Die source_unit(Dwarf_Die function)
{
    Dwarf_Die unit = {0};
    dwarf_diecu(&function, &unit, NULL, NULL);
    Dwarf_Die other;
    for (int i = 0; i < MAX_REFERENCES && referenced(&function, DW_AT_abstract_origin, &function);
         i++)
        if (dwarf_diecu(&function, &other, NULL, NULL) && dwarf_tag(&other) == DW_TAG_compile_unit)
            unit = other;
    return unit;
}

typedef ARRAY(const void *) record_array;

static bool holds(const record_array *records, const void *record)
{
    ARRAY_FOR_EACH(held, records)
        if (*held == record)
            return true;
    return false;
}

static void note_pointee(Dwarf_Die *typed, record_array *pointees)
{
    Dwarf_Attribute attribute;
    Dwarf_Die type;
    if (dwarf_formref_die(dwarf_attr_integrate(typed, DW_AT_type, &attribute), &type) &&
        dwarf_peel_type(&type, &type) == 0 && dwarf_tag(&type) == DW_TAG_pointer_type &&
        referenced(&type, DW_AT_type, &type) && dwarf_peel_type(&type, &type) == 0)
        ARRAY_PUSH(pointees, type.addr);
}

static bool note_variable(Dwarf_Die *die, __attribute__((unused)) size_t depth, void *pointees)
{
    int tag = dwarf_tag(die);
    if (tag == DW_TAG_variable)
        note_pointee(die, pointees);
    return tag == DW_TAG_lexical_block;
}

struct choice {
    const char **names;
    size_t count, limit;
};

static void choose(struct choice *choice, const char *name)
{
    for (size_t i = 0; i < choice->count; i++)
        if (strcmp(choice->names[i], name) == 0)
            return;
    if (choice->count < choice->limit)
        choice->names[choice->count++] = name;
}

size_t type_index_find(struct type_index *index, Dwarf_Die *function, uint64_t size,
                       const char **names, size_t limit)
{
    Dwarf_Die unit = source_unit(*function);
    if (!unit.addr || size == 0)
        return 0;
    uint32_t id = number_set_intern(&index->units, (uintptr_t)unit.addr);
    if (id == index->of_unit.count)
        load(ARRAY_AT_GROWING(&index->of_unit, id), unit);
    const struct unit_types *known = &index->of_unit.items[id];
    const struct sized_type *types = known->types.items;
    size_t first = ARRAY_COUNT_UP_TO(&known->types, size, size - 1);
    size_t beyond = ARRAY_COUNT_UP_TO(&known->types, size, size);

    AUTO_FREE record_array pointees = {0};
    note_pointee(function, &pointees);
    debug_walk(function, note_variable, &pointees);

    struct choice choice = {names, 0, limit};
    for (size_t i = first; i < beyond; i++)
        if (holds(&pointees, types[i].record))
            choose(&choice, types[i].name);
    bool wants_system = first < beyond && choice.count == 0 && types[first].is_system;
    for (size_t i = first; i < beyond && types[i].is_system == wants_system; i++)
        choose(&choice, types[i].name);
    return choice.count;
}

void type_index_deinit(struct type_index *index)
{
    ARRAY_FOR_EACH(unit, &index->of_unit) {
        ARRAY_FREE_EACH(type, &unit->types, free(type->name));
    }
    ARRAY_FREE(&index->of_unit);
    number_set_deinit(&index->units);
}
