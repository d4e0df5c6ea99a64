/* A module's functions or variables, sorted once: libdwfl's own look-up is linear in their number.
 */
#pragma once

#include "elf/module.h"

struct symbol {
    uint64_t address, size; /* in the file's own addresses */
    const char *name;       /* as the linker knows it, perhaps with "@VERSION" */
    unsigned rank;          /* among names for one address, the highest is shown */
};

struct symbol_table {
    ARRAY(struct symbol) symbols;
    char *text; /* what the names of a perf map point into */
};

/* From ELF symbols, those of the debug file included, or from a JIT's perf map. */
void symbol_table_init(struct symbol_table *table, struct module *module);
/* Variables instead: STT_OBJECT, or STT_TLS with offsets for addresses. The module must be open. */
void symbol_table_init_data(struct symbol_table *table, const struct module *module, unsigned type);
void symbol_table_deinit(struct symbol_table *table);

/* NULL between symbols: a stripped function must not take its neighbour's name. */
const struct symbol *symbol_table_find(const struct symbol_table *table, uint64_t address);
