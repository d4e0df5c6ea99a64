/* A check for a file whose build id the trace lacks: perf keeps ids only for the files that a
 * sample itself hit. In the file that ran, each return address follows a call instruction. */
#pragma once

#include "elf/module.h"

/* `offset` is that of the byte before a return address. */
void module_note_call(struct module *module, uint64_t offset);

/* False if too many of the noted offsets end no call in the module's open file. */
bool module_matches_calls(const struct module *module);

/* Whether the call that ends at `offset` is known to go through a pointer. */
bool module_calls_by_pointer(const struct module *module, uint64_t offset);

/* Whether the return address after `offset` is one that makecontext or its like planted at the base
 * of a new stack: no call made it, and it starts a function. The module must be loaded. */
bool module_starts_context(const struct module *module, uint64_t offset);
