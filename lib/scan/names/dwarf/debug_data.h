/* What a module's DWARF says of data: its variables by address, and its structs and classes by
 * name. libdw can look up neither, so all units are walked once. */
#pragma once

#include "elf/module.h"

struct debug_variable {
    uint64_t address; /* in the file's own addresses, or else in its thread-local storage */
    Dwarf_Die die;
    const char *scope; /* the namespaces, classes or function around it: "a::b::", or "" */
};

typedef ARRAY(struct debug_variable) debug_variables;

struct scoped_record {
    uint64_t die; /* its DIE's address */
    const char *scope;
};

/* All zeros is an empty one. */
struct debug_data {
    debug_variables variables, thread_locals; /* sorted */
    struct string_set record_names;           /* with their scopes, and shortened */
    ARRAY(Dwarf_Die) records;                 /* the first definition of each name */
    ARRAY(struct scoped_record) scoped;       /* sorted; only those that have a scope */
    struct string_set scopes;
};

/* The module must be open. */
void debug_data_init(struct debug_data *data, struct module *module);
void debug_data_deinit(struct debug_data *data);

/* The last one that starts at or before the address, or NULL. */
const struct debug_variable *debug_variable_before(const debug_variables *variables,
                                                   uint64_t address);

bool is_record_tag(int tag);
/* With its scope, and shortened; NULL if it has no name. The caller frees it. */
char *debug_record_name(const struct debug_data *data, Dwarf_Die *record);
/* Takes such a name. */
bool debug_find_record(const struct debug_data *data, const char *name, Dwarf_Die *definition);

bool debug_follow(Dwarf_Die *die, unsigned attribute, Dwarf_Die *target);
