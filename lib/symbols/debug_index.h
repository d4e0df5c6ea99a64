/* Finds the unit and the function at an address. libdw's own look-ups need .debug_aranges, which
 * clang omits, miss functions in namespaces and take milliseconds. So all units are indexed once an
 * address is missing from that table, and a unit's functions when it is first needed. */
#pragma once

#include "elf/module.h"

enum {
    MAX_SCOPE_DEPTH = 128
};

struct code_range {
    uint64_t start, end;
    size_t owner; /* a unit's offset, or an index into a unit's functions */
};

typedef ARRAY(struct code_range) code_ranges;

struct debug_unit {
    Dwarf_Die lines; /* the unit that has the line table */
    Dwarf_Die body;  /* the same, or its other half in a .dwo file */
    bool is_indexed;
    ARRAY(Dwarf_Die) functions;
    code_ranges function_ranges;
};

struct debug_index {
    uint64_t bias; /* DWARF's addresses less the file's own */
    Dwarf *dwarf;
    struct number_set offsets; /* of the units that have been needed */
    ARRAY(struct debug_unit) units;
    bool has_unit_ranges;
    code_ranges unit_ranges;
};

/* Empty for a module without debug information. */
void debug_index_init(struct debug_index *index, struct module *module);
void debug_index_deinit(struct debug_index *index);

/* Addresses are DWARF's. The unit lasts until the next call. */
struct debug_unit *debug_index_find_unit(struct debug_index *index, uint64_t address);
/* The function at the address and then each call inlined there, outermost first. Returns the count.
 */
size_t debug_unit_find_calls(struct debug_unit *unit, uint64_t address,
                             Dwarf_Die calls[MAX_SCOPE_DEPTH]);

/* `die` is the last of an array: the `depth` before it are the scopes that the walk went into. */
typedef bool debug_visitor(Dwarf_Die *die, size_t depth, void *context);

/* Calls `visit` for the children of `scope`, and for theirs wherever it returns true. */
void debug_walk(Dwarf_Die *scope, debug_visitor *visit, void *context);

/* The file that declares it, or NULL. dwarf_decl_file aborts on a unit in a .dwo file. */
const char *debug_declaring_file(Dwarf_Die *die);
