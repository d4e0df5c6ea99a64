#include "scan/names/variables.h"

#include "base/text.h"
#include "scan/names/dwarf/parts.h"
#include "scan/names/dwarf/spelling.h"
#include "symbols/debug_index.h"
#include "symbols/demangle.h"

enum {
    LARGE_STRUCT = 128, /* its members are holders, even if they are only buffers */
    MAX_MEMBERS = 4,    /* in one name */
};

static bool is_divided(struct shape *shape)
{
    return shape->kind == SHAPE_RECORD && !shape_is_standard(shape) &&
           (shape->size >= LARGE_STRUCT || shape_has_parts(shape));
}

static void narrow_to_member(struct variable *variable, uint64_t address)
{
    for (int i = 0; i < MAX_MEMBERS && is_divided(variable->shape); i++) {
        const struct field *field = field_at(variable->shape, address - variable->start);
        if (!field || field->shape->size == 0)
            return;
        variable->start += field->offset;
        variable->size = field->shape->size;
        variable->shape = field->shape;
        if (field->name)
            must_append(&variable->name, ".", "%s", field->name);
    }
}

static char *describe(Dwarf_Die *die, struct shape *shape)
{
    char *detail = shape_spelling(shape);
    const char *file = debug_declaring_file(die);
    int line;
    if (file && dwarf_decl_line(die, &line) == 0)
        must_append(&detail, ", ", "%s:%d", path_basename(file), line);
    return detail;
}

static char *name_of_symbol(const struct symbol *symbol)
{
    AUTO_FREE char *readable = readable_name(symbol->name);
    char *name = short_type_name(readable);
    char *tag = strstr(name, "[abi:cxx11]");
    if (tag)
        memmove(tag, strchr(tag, ']') + 1, strlen(strchr(tag, ']')));
    return name;
}

bool find_variable(struct mapped_file *file, uint64_t address, bool is_thread_local,
                   struct variable *variable)
{
    if (!mapped_file_read_symbols(file) || !mapped_file_read_debug_data(file))
        return false;
    const struct symbol *symbol = symbol_table_find(
        is_thread_local ? &file->names->thread_locals : &file->names->variables, address);
    const struct debug_variable *known =
        debug_variable_before(is_thread_local ? &file->names->debug_data.thread_locals
                                              : &file->names->debug_data.variables,
                              address);
    Dwarf_Die die = known ? known->die : (Dwarf_Die){0};
    struct shape *shape =
        known && dwarf_diename(&die) ? shape_of_typed(&file->names->shapes, &die) : NULL;
    if (!shape || address - known->address >= shape->size) {
        if (symbol)
            *variable =
                (struct variable){symbol->address, symbol->size, .name = name_of_symbol(symbol)};
        return symbol != NULL;
    }

    /* A mangled symbol has the whole scope, but C's for a function's static is only "name.0". */
    bool has_scope = symbol && symbol->address == known->address && is_mangled(symbol->name);
    *variable = (struct variable){known->address, shape->size, .shape = shape};
    variable->name =
        has_scope ? name_of_symbol(symbol) : must_format("%s%s", known->scope, dwarf_diename(&die));
    narrow_to_member(variable, address);
    variable->detail = describe(&die, variable->shape);
    return true;
}

bool find_local_variable(const local_array *locals, uint64_t address, struct variable *variable)
{
    size_t count = ARRAY_COUNT_UP_TO(locals, address, address);
    struct local *local = count > 0 ? &locals->items[count - 1] : NULL;
    if (!local || address - local->address >= local->shape->size)
        return false;
    *variable = (struct variable){local->address, local->shape->size, .shape = local->shape};
    variable->name = must_format("%s::%s", local->function, dwarf_diename(&local->die));
    narrow_to_member(variable, address);
    variable->detail = describe(&local->die, variable->shape);
    return true;
}
