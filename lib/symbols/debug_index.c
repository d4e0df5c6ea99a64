#include "symbols/debug_index.h"

#include "elf/loader.h"

#include <dwarf.h>

static int compare_ranges(const void *left, const void *right)
{
    const struct code_range *a = left;
    const struct code_range *b = right;
    return COMPARE(a->start, b->start) ?: COMPARE(b->owner, a->owner);
}

static bool add_ranges(code_ranges *ranges, Dwarf_Die *die, size_t owner)
{
    size_t before = ranges->count;
    Dwarf_Addr base;
    Dwarf_Addr start;
    Dwarf_Addr end;
    /* The linker leaves the code that it discarded at address 0. */
    for (ptrdiff_t next = 0; (next = dwarf_ranges(die, next, &base, &start, &end)) > 0;)
        if (start > 0 && start < end)
            ARRAY_PUSH(ranges, (struct code_range){start, end, owner});
    return ranges->count > before;
}

static const struct code_range *find_range(const code_ranges *ranges, uint64_t address)
{
    size_t count = ARRAY_COUNT_UP_TO(ranges, start, address);
    return count > 0 && address < ranges->items[count - 1].end ? &ranges->items[count - 1] : NULL;
}

void debug_index_init(struct debug_index *index, struct module *module)
{
    *index = (struct debug_index){0};
    index->dwarf = module_dwarf(module, &index->bias);
}

void debug_index_deinit(struct debug_index *index)
{
    ARRAY_FOR_EACH(unit, &index->units) {
        ARRAY_FREE(&unit->functions);
        ARRAY_FREE(&unit->function_ranges);
    }
    ARRAY_FREE(&index->units);
    number_set_deinit(&index->offsets);
    ARRAY_FREE(&index->unit_ranges);
}

static void list_unit_ranges(struct debug_index *index)
{
    Dwarf_Die unit;
    for (Dwarf_CU *at = NULL; dwarf_get_units(index->dwarf, at, &at, NULL, NULL, &unit, NULL) == 0;)
        if (unit.addr)
            add_ranges(&index->unit_ranges, &unit, dwarf_dieoffset(&unit));
    ARRAY_SORT(&index->unit_ranges, compare_ranges);
    index->has_unit_ranges = true;
}

/* Of the unit's DIE; 0 if there is none. */
static Dwarf_Off find_unit_offset(struct debug_index *index, uint64_t address)
{
    Dwarf_Aranges *table;
    Dwarf_Addr start;
    Dwarf_Off offset;
    if (!index->has_unit_ranges && dwarf_getaranges(index->dwarf, &table, NULL) == 0 &&
        dwarf_getarangeinfo(dwarf_getarange_addr(table, address), &start, NULL, &offset) == 0 &&
        start > 0)
        return offset;
    if (!index->has_unit_ranges)
        list_unit_ranges(index);
    const struct code_range *range = find_range(&index->unit_ranges, address);
    return range ? range->owner : 0;
}

struct debug_unit *debug_index_find_unit(struct debug_index *index, uint64_t address)
{
    const Dwarf_Off offset = index->dwarf ? find_unit_offset(index, address) : 0;
    struct debug_unit unit = {0};
    if (offset == 0 || !dwarf_offdie(index->dwarf, offset, &unit.lines))
        return NULL;
    const uint32_t id = number_set_intern(&index->offsets, offset);
    if (id < index->units.count)
        return &index->units.items[id];
    uint8_t type;
    if (dwarf_cu_info(unit.lines.cu, NULL, &type, NULL, &unit.body, NULL, NULL, NULL) != 0 ||
        type != DW_UT_skeleton || !unit.body.addr)
        unit.body = unit.lines;
    return ARRAY_PUSH(&index->units, unit);
}

void debug_walk(Dwarf_Die *scope, debug_visitor *visit, void *context)
{
    Dwarf_Die path[MAX_SCOPE_DEPTH];
    size_t depth = dwarf_child(scope, &path[0]) == 0;
    while (depth > 0) {
        Dwarf_Die *die = &path[depth - 1];
        if (visit(die, depth - 1, context) && depth < MAX_SCOPE_DEPTH &&
            dwarf_child(die, &path[depth]) == 0) {
            depth++;
            continue;
        }
        while (depth > 0 && dwarf_siblingof(&path[depth - 1], &path[depth - 1]) != 0)
            depth--;
    }
}

/* Functions lie in namespaces, in classes, and as lambdas inside other functions. */
static bool index_function(Dwarf_Die *die, __attribute__((unused)) size_t depth, void *context)
{
    struct debug_unit *unit = context;
    int tag = dwarf_tag(die);
    if (tag == DW_TAG_subprogram && add_ranges(&unit->function_ranges, die, unit->functions.count))
        ARRAY_PUSH(&unit->functions, *die);
    return tag != DW_TAG_inlined_subroutine && tag != DW_TAG_enumeration_type;
}

struct call_search {
    uint64_t address;
    Dwarf_Die *calls;
    size_t count;
};

static bool find_inlined_call(Dwarf_Die *die, __attribute__((unused)) size_t depth, void *context)
{
    struct call_search *search = context;
    int tag = dwarf_tag(die);
    if (tag == DW_TAG_lexical_block)
        return true;
    if (tag != DW_TAG_inlined_subroutine || search->count == MAX_SCOPE_DEPTH ||
        dwarf_haspc(die, search->address) != 1)
        return false;
    search->calls[search->count++] = *die;
    return true;
}

size_t debug_unit_find_calls(struct debug_unit *unit, uint64_t address,
                             Dwarf_Die calls[MAX_SCOPE_DEPTH])
{
    if (!unit->is_indexed) {
        debug_walk(&unit->body, index_function, unit);
        ARRAY_SORT(&unit->function_ranges, compare_ranges);
        unit->is_indexed = true;
    }
    const struct code_range *range = find_range(&unit->function_ranges, address);
    if (!range)
        return 0;

    calls[0] = unit->functions.items[range->owner];
    struct call_search search = {address, calls, 1};
    debug_walk(&calls[0], find_inlined_call, &search);
    return search.count;
}

const char *debug_declaring_file(Dwarf_Die *die)
{
    Dwarf_Attribute attribute;
    Dwarf_Word index;
    Dwarf_Die unit;
    Dwarf_Files *files;
    if (dwarf_formudata(dwarf_attr_integrate(die, DW_AT_decl_file, &attribute), &index) != 0 ||
        !dwarf_cu_die(attribute.cu, &unit, NULL, NULL, NULL, NULL, NULL, NULL) ||
        dwarf_getsrcfiles(&unit, &files, NULL) != 0)
        return NULL;
    return dwarf_filesrc(files, index, NULL, NULL);
}
