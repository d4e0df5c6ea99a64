#include "symbols/symbolizer.h"

#include "elf/elf_file.h"
#include "symbols/demangle.h"
#include "symbols/symbol_table.h"
#include "symbols/types.h"

#include <dwarf.h>

struct module_symbols {
    struct symbol_table table;
    bool has_index;
    struct debug_index index;
    ARRAY(struct unit_types) types_of_unit;
};

/* A frame's place in a module that could be opened. */
struct place {
    struct module *module;
    struct module_symbols *symbols;
    uint64_t address;
};

static void module_symbols_destroy(struct module_symbols *symbols)
{
    if (!symbols)
        return;
    ARRAY_FOR_EACH(types, &symbols->types_of_unit)
        unit_types_deinit(types);
    ARRAY_FREE(&symbols->types_of_unit);
    debug_index_deinit(&symbols->index);
    symbol_table_deinit(&symbols->table);
    free(symbols);
}

void symbolizer_deinit(struct symbolizer *symbolizer)
{
    ARRAY_FOR_EACH(symbols, &symbolizer->of_module)
        module_symbols_destroy(*symbols);
    ARRAY_FREE(&symbolizer->of_module);
    ARRAY_FOR_EACH(locations, &symbolizer->of_frame)
        ARRAY_FREE(locations);
    ARRAY_FREE(&symbolizer->of_frame);
    string_set_deinit(&symbolizer->names);
}

static const char *keep(struct symbolizer *symbolizer, const char *text)
{
    return string_set_keep(&symbolizer->names, text, strlen(text));
}

static bool find_place(struct symbolizer *symbolizer, const struct frame *frame,
                       struct place *place)
{
    if (frame->is_from_text || frame->module == NO_ID)
        return false;
    struct module *module = symbolizer->modules->list.items[frame->module];
    uint64_t address = frame->offset;
    if (!module->is_jit &&
        !(module_open(module) && elf_offset_to_address(module->elf, frame->offset, &address)))
        return false;

    struct module_symbols **symbols = ARRAY_AT_GROWING(&symbolizer->of_module, frame->module);
    if (!*symbols) {
        *symbols = must_alloc(1, sizeof **symbols);
        symbol_table_init(&(*symbols)->table, module);
    }
    *place = (struct place){module, *symbols, address};
    return true;
}

static struct debug_unit *find_unit(const struct place *place, uint64_t *dwarf_address)
{
    struct module_symbols *symbols = place->symbols;
    if (!symbols->has_index)
        debug_index_init(&symbols->index, place->module);
    symbols->has_index = true;
    *dwarf_address = place->address + symbols->index.bias;
    return debug_index_find_unit(&symbols->index, *dwarf_address);
}

static void set_name(struct symbolizer *symbolizer, struct location *location, const char *symbol)
{
    if (!symbol)
        return;
    AUTO_FREE char *readable = readable_name(symbol);
    location->function = keep(symbolizer, readable);
    location->symbol = string_set_keep(&symbolizer->names, symbol, strcspn(symbol, "@"));
}

static void name_from_table(struct symbolizer *symbolizer, const struct place *place,
                            struct location *location)
{
    const struct symbol *symbol = symbol_table_find(&place->symbols->table, place->address);
    if (symbol && place->module->is_jit)
        location->function = location->symbol = symbol->name;
    else if (symbol)
        set_name(symbolizer, location, symbol->name);
}

static const char *name_of_call(Dwarf_Die *call)
{
    Dwarf_Attribute attribute;
    return dwarf_formstring(dwarf_attr_integrate(call, DW_AT_linkage_name, &attribute)
                                ?: dwarf_attr_integrate(call, DW_AT_MIPS_linkage_name, &attribute))
               ?: dwarf_diename(call);
}

static void set_source(struct symbolizer *symbolizer, struct debug_unit *unit,
                       struct location *location, const char *file, uint64_t line)
{
    Dwarf_Attribute attribute;
    const char *folder = dwarf_formstring(dwarf_attr(&unit->lines, DW_AT_comp_dir, &attribute));
    bool is_relative = file && file[0] != '/' && folder && folder[0] == '/';
    AUTO_FREE char *joined = is_relative ? must_format("%s/%s", folder, file) : NULL;
    location->file = file ? keep(symbolizer, joined ?: file) : NULL;
    location->line = file ? (uint32_t)line : 0;
}

static void locate_instruction(struct symbolizer *symbolizer, struct debug_unit *unit,
                               uint64_t address, struct location *location)
{
    Dwarf_Line *row = dwarf_getsrc_die(&unit->lines, address);
    int line;
    if (row && dwarf_lineno(row, &line) == 0)
        set_source(symbolizer, unit, location, dwarf_linesrc(row, NULL, NULL), (uint64_t)line);
}

static void locate_call(struct symbolizer *symbolizer, struct debug_unit *unit, Dwarf_Die *call,
                        struct location *location)
{
    Dwarf_Attribute attribute;
    Dwarf_Word file_index;
    Dwarf_Word line = 0;
    Dwarf_Files *files;
    const char *file = NULL;
    if (dwarf_formudata(dwarf_attr(call, DW_AT_call_file, &attribute), &file_index) == 0 &&
        dwarf_getsrcfiles(&unit->lines, &files, NULL) == 0)
        file = dwarf_filesrc(files, file_index, NULL, NULL);
    dwarf_formudata(dwarf_attr(call, DW_AT_call_line, &attribute), &line);
    set_source(symbolizer, unit, location, file, line);
}

/* Appends the inlined calls, and leaves in `location` the function that holds them. */
static void add_debug_locations(struct symbolizer *symbolizer, const struct place *place,
                                struct location *location, location_array *locations)
{
    uint64_t address;
    struct debug_unit *unit = find_unit(place, &address);
    if (!unit)
        return;
    locate_instruction(symbolizer, unit, address, location);

    Dwarf_Die calls[MAX_SCOPE_DEPTH];
    size_t count = debug_unit_find_calls(unit, address, calls);
    for (size_t i = count; i > 1; i--) {
        struct location *inlined = ARRAY_PUSH(locations, *location);
        inlined->is_inlined = true;
        set_name(symbolizer, inlined, name_of_call(&calls[i - 1]));
        locate_call(symbolizer, unit, &calls[i - 1], location);
    }
    if (count > 0)
        set_name(symbolizer, location, name_of_call(&calls[0]));
}

static void resolve(struct symbolizer *symbolizer, uint32_t frame_id, location_array *locations)
{
    const struct frame *frame = stacks_frame(symbolizer->stacks, frame_id);
    struct location location = {
        .function = frame->function,
        .symbol = frame->function,
        .file = frame->file,
        .module =
            frame->module == NO_ID ? NULL : symbolizer->modules->list.items[frame->module]->path,
        .offset = frame->offset,
        .line = frame->line,
        .frame = frame_id,
        .is_inlined = frame->is_inlined,
    };
    struct place place;
    if (find_place(symbolizer, frame, &place)) {
        location.offset = place.address;
        add_debug_locations(symbolizer, &place, &location, locations);
        /* The symbol wins, so that a function has one name with and without debug files. */
        name_from_table(symbolizer, &place, &location);
    }
    ARRAY_PUSH(locations, location);
}

void symbolize_stack(struct symbolizer *symbolizer, uint32_t stack_id, location_array *locations)
{
    struct stack stack = stacks_get(symbolizer->stacks, stack_id);
    for (size_t i = 0; i < stack.depth; i++) {
        location_array *resolved = ARRAY_AT_GROWING(&symbolizer->of_frame, stack.frames[i]);
        if (resolved->count == 0)
            resolve(symbolizer, stack.frames[i], resolved);
        ARRAY_APPEND(locations, resolved->items, resolved->count);
    }
}

const char *symbolizer_quick_name(struct symbolizer *symbolizer, uint32_t frame_id)
{
    const struct frame *frame = stacks_frame(symbolizer->stacks, frame_id);
    struct location location = {.function = frame->function};
    struct place place;
    if (find_place(symbolizer, frame, &place))
        name_from_table(symbolizer, &place, &location);
    return location.function;
}

size_t symbolizer_find_types(struct symbolizer *symbolizer, uint32_t frame, uint64_t size,
                             const char **names, size_t limit)
{
    struct place place;
    uint64_t address;
    struct debug_unit *unit =
        find_place(symbolizer, stacks_frame(symbolizer->stacks, frame), &place)
            ? find_unit(&place, &address)
            : NULL;
    if (!unit)
        return 0;
    struct unit_types *types = ARRAY_AT_GROWING(&place.symbols->types_of_unit,
                                                (size_t)(unit - place.symbols->index.units.items));
    return unit_types_find(types, unit, size, names, limit);
}
