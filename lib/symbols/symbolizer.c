#include "symbols/symbolizer.h"

#include "base/text.h"
#include "elf/call_sites.h"
#include "elf/elf_file.h"
#include "elf/loader.h"
#include "stacks/source_lines.h"
#include "symbols/demangle.h"
#include "symbols/symbol_table.h"
#include "symbols/types.h"

#include <dwarf.h>

struct module_symbols {
    struct symbol_table table;
    bool has_index;
    struct debug_index index;
    struct type_index types;
};

struct frame_symbols {
    bool has_quick_name, is_start_up, is_in_c_library;
    const char *quick_name;
    location_array locations;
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
    type_index_deinit(&symbols->types);
    debug_index_deinit(&symbols->index);
    symbol_table_deinit(&symbols->table);
    free(symbols);
}

void symbolizer_deinit(struct symbolizer *symbolizer)
{
    ARRAY_FREE_EACH(symbols, &symbolizer->of_module, module_symbols_destroy(*symbols));
    ARRAY_FREE_EACH(frame, &symbolizer->of_frame, ARRAY_FREE(&frame->locations));
    string_set_deinit(&symbolizer->names);
}

struct module *symbolizer_module_of(const struct symbolizer *symbolizer, frame_id frame)
{
    module_id module = stacks_frame(symbolizer->stacks, frame)->module;
    return module == NO_MODULE ? NULL : symbolizer->modules->list.items[module];
}

static const char *keep(struct symbolizer *symbolizer, const char *text)
{
    return string_set_keep(&symbolizer->names, text, strlen(text));
}

static bool find_place(struct symbolizer *symbolizer, const struct frame *frame,
                       struct place *place)
{
    if (frame->is_from_text || frame->module == NO_MODULE)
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

/* A C function has a linkage name only if it was renamed for the linker, like __GI___strdup. */
static const char *name_of_call(Dwarf_Die *call)
{
    Dwarf_Attribute attribute;
    const char *linkage =
        dwarf_formstring(dwarf_attr_integrate(call, DW_AT_linkage_name, &attribute)
                             ?: dwarf_attr_integrate(call, DW_AT_MIPS_linkage_name, &attribute));
    return linkage && is_mangled(linkage) ? linkage : dwarf_diename(call) ?: linkage;
}

/* gcc splits a function and may inline the rest back into its head, at the line of the name. */
static bool is_rest_of(Dwarf_Die *call, Dwarf_Die *holder)
{
    Dwarf_Attribute attribute;
    Dwarf_Word line, column;
    int declared_line, declared_column;
    const char *name = name_of_call(call);
    return name && name == name_of_call(holder) &&
           dwarf_formudata(dwarf_attr(call, DW_AT_call_line, &attribute), &line) == 0 &&
           dwarf_formudata(dwarf_attr(call, DW_AT_call_column, &attribute), &column) == 0 &&
           dwarf_decl_line(call, &declared_line) == 0 && line == (Dwarf_Word)declared_line &&
           dwarf_decl_column(call, &declared_column) == 0 && column == (Dwarf_Word)declared_column;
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
        location->bare_name = dwarf_diename(&calls[i - 1]);
        if (is_rest_of(&calls[i - 1], &calls[i - 2])) {
            location->is_rejoined = true;
            continue;
        }
        struct location *inlined = ARRAY_PUSH(locations, *location);
        inlined->is_inlined = true;
        location->bare_name = NULL;
        location->is_rejoined = false;
        set_name(symbolizer, inlined, name_of_call(&calls[i - 1]));
        locate_call(symbolizer, unit, &calls[i - 1], location);
    }
    if (count > 0)
        set_name(symbolizer, location, name_of_call(&calls[0]));
}

static struct location recorded_location(const struct symbolizer *symbolizer, frame_id id)
{
    const struct frame *frame = stacks_frame(symbolizer->stacks, id);
    return (struct location){
        .function = frame->function,
        .symbol = frame->function,
        .file = frame->file,
        .module = frame->module == NO_MODULE ? NULL
                                             : symbolizer->modules->list.items[frame->module]->path,
        .offset = frame->offset,
        .line = frame->line,
        .frame = id,
        .is_inlined = frame->is_inlined,
    };
}

/* V8 marks each tier of one function differently: "JS:~name file", "JS:*name file". */
static const char *without_tier(const char *name)
{
    const char *colon = strchr(name, ':');
    return colon && colon[1] && strchr("~^+*", colon[1]) ? colon + 2 : name;
}

/* `start` is where the function begins, or else the location's own offset. */
static uint64_t key_of_function(const struct location *location, uint64_t start)
{
    const char *name = location->function ? without_tier(location->function)
                                          : path_basename(location->module ?: "");
    return hash_mix(hash_bytes(name, strlen(name)), location->function ? 0 : start);
}

/* Returns whether it is one. Every module has a function of the same name. */
static bool take_source_line(struct symbolizer *symbolizer, struct location *location)
{
    struct source_line line;
    if (!location->module || !parse_source_line(location->module, &line))
        return false;
    const char *function =
        string_set_keep(&symbolizer->names, line.function.at, span_length(line.function));
    const char *file = string_set_keep(&symbolizer->names, line.file.at, span_length(line.file));
    const char *name = path_basename(file);
    *location = (struct location){function,
                                  function,
                                  .file = file,
                                  .line = line.line,
                                  .frame = location->frame,
                                  .is_python = true,
                                  .role = (uint8_t)role_of_python(file)};
    location->function_key = hash_mix(key_of_function(location, 0), hash_bytes(name, strlen(name)));
    return true;
}

static void resolve(struct symbolizer *symbolizer, frame_id id, bool wants_lines,
                    location_array *locations)
{
    size_t first = locations->count;
    struct location location = recorded_location(symbolizer, id);
    if (take_source_line(symbolizer, &location)) {
        ARRAY_PUSH(locations, location);
        return;
    }
    struct place place;
    bool is_jit = false;
    bool starts_context = false;
    uint64_t start = is_absolute_in_file(location.module, location.offset)
                         ? location.offset % ARCH_SMALLEST_PAGE
                         : location.offset;
    if (find_place(symbolizer, stacks_frame(symbolizer->stacks, id), &place)) {
        is_jit = place.module->is_jit;
        starts_context = !is_jit && module_starts_context(place.module, location.offset);
        location.offset = place.address;
        if (wants_lines)
            add_debug_locations(symbolizer, &place, &location, locations);
        /* The symbol wins, so that a function has one name with and without debug files. */
        name_from_table(symbolizer, &place, &location);
        if (!location.function)
            start = eh_frame_function_start(&place.module->eh_frame, place.address);
    }
    ARRAY_PUSH(locations, location);
    for (size_t i = first; i < locations->count; i++) {
        struct location *added = &locations->items[i];
        added->function_key = key_of_function(added, start);
        if (!is_jit)
            added->role = (uint8_t)code_role_of(added->function, added->file, added->module);
    }
    if (starts_context)
        ARRAY_LAST(locations)->role = CODE_START_UP;
}

static const struct frame_symbols *name_quickly(struct symbolizer *symbolizer, frame_id id)
{
    struct frame_symbols *frame = ARRAY_AT_GROWING(&symbolizer->of_frame, id);
    if (!frame->has_quick_name) {
        location_array own = {0};
        resolve(symbolizer, id, false, &own);
        frame->has_quick_name = true;
        frame->quick_name = own.items[0].function;
        frame->is_start_up = own.items[0].role == CODE_START_UP;
        frame->is_in_c_library = is_c_runtime(own.items[0].module);
        ARRAY_FREE(&own);
    }
    return frame;
}

static bool goes_without_dwarf(struct symbolizer *symbolizer, frame_id frame)
{
    return symbolizer->is_brief && name_quickly(symbolizer, frame)->is_in_c_library;
}

const location_array *symbolize_frame(struct symbolizer *symbolizer, frame_id id)
{
    location_array *resolved = &ARRAY_AT_GROWING(&symbolizer->of_frame, id)->locations;
    if (resolved->count == 0)
        resolve(symbolizer, id, !goes_without_dwarf(symbolizer, id), resolved);
    return resolved;
}

void symbolize_stack(struct symbolizer *symbolizer, stack_id id, location_array *locations)
{
    struct stack stack = stacks_get(symbolizer->stacks, id);
    for (size_t i = 0; i < stack.depth; i++) {
        const location_array *resolved = symbolize_frame(symbolizer, stack.frames[i]);
        ARRAY_APPEND(locations, resolved->items, resolved->count);
    }
}

const char *symbolizer_quick_name(struct symbolizer *symbolizer, frame_id frame)
{
    return name_quickly(symbolizer, frame)->quick_name;
}

bool symbolizer_is_outermost(struct symbolizer *symbolizer, frame_id id)
{
    const struct frame_symbols *frame = name_quickly(symbolizer, id);
    return frame->is_start_up || (frame->quick_name && strcmp(frame->quick_name, "main") == 0);
}

bool symbolizer_lacks_file(struct symbolizer *symbolizer, frame_id id)
{
    struct module *module = symbolizer_module_of(symbolizer, id);
    return module && !stacks_frame(symbolizer->stacks, id)->is_from_text && !module->is_jit &&
           module->path[0] == '/' && !module_open(module);
}

/* Of the calls at one address, outermost first: the innermost that is the program's own. */
static Dwarf_Die *allocating_call(Dwarf_Die *calls, size_t count)
{
    for (; count > 1; count--) {
        const char *name = name_of_call(&calls[count - 1]);
        AUTO_FREE char *function = name ? readable_name(name) : NULL;
        if (code_role_of(function, debug_declaring_file(&calls[count - 1]), NULL) == CODE_OWN)
            break;
    }
    return &calls[count - 1];
}

size_t symbolizer_find_types(struct symbolizer *symbolizer, frame_id frame, uint64_t size,
                             const char **names, size_t limit)
{
    if (goes_without_dwarf(symbolizer, frame) ||
        symbolize_frame(symbolizer, frame)->items->is_python)
        return 0;
    struct place place;
    uint64_t address;
    struct debug_unit *unit =
        find_place(symbolizer, stacks_frame(symbolizer->stacks, frame), &place)
            ? find_unit(&place, &address)
            : NULL;
    Dwarf_Die calls[MAX_SCOPE_DEPTH];
    size_t count = unit ? debug_unit_find_calls(unit, address, calls) : 0;
    if (count == 0)
        return 0;
    return type_index_find(&place.symbols->types, allocating_call(calls, count), size, names,
                           limit);
}
