/* An ELF file that probes may go into. It is held open from the start: the kernel accepts an
 * offset in the middle of an instruction, so the file decoded must be the very file probed. */
#pragma once

#include "arch/arch.h"
#include "arch/instruction.h"
#include "base/array.h"
#include "elf/module.h"

#include <sys/stat.h>

struct function_symbol {
    uint64_t address, size;
    const char *name;
    bool is_exported;
    bool is_indirect; /* an IFUNC: the code at `address` only chooses the real function */
};

struct binary {
    char *path; /* as its process names it */
    int descriptor;
    struct stat status;
    Elf *elf;
    Dwarf_CFI *cfi;
    ARRAY(struct function_symbol) functions; /* by address */
    ARRAY(const char *) names;               /* of all that it defines or imports */
    bool has_symbol_table;                   /* it is not stripped */
    struct modules debug_files;              /* opened only if a name is in no other table */
};

/* Takes the descriptor. NULL if it is not an ELF file of this architecture. */
struct binary *binary_create(const char *path, int descriptor);
void binary_destroy(struct binary *binary);

/* Adds the functions named in a separate debug file, if there is one. */
void binary_load_debug_symbols(struct binary *binary);

/* An exported one if there are several; NULL if there is none. */
const struct function_symbol *binary_find_function(const struct binary *binary, const char *name);
/* Whether any of `names` matches a pattern of the list, which ends with NULL. */
bool binary_mentions(const struct binary *binary, const char *const *patterns);
/* Whether its constant data holds this text. */
bool binary_holds_text(const struct binary *binary, const char *text);
/* The path of its dynamic linker, or NULL. */
const char *binary_interpreter(const struct binary *binary);

/* The file's bytes from this address to the end of their segment, or NULL. `flags` are those that
 * the segment must have, such as PF_X. */
const unsigned char *binary_bytes(const struct binary *binary, uint64_t address, unsigned flags,
                                  size_t *size);
bool binary_decode(const struct binary *binary, uint64_t address, struct instruction *instruction);
/* Whether a symbol or CFI says where the function at this address ends. */
bool binary_knows_extent(const struct binary *binary, uint64_t address);
/* Whether code goes on after a call: after one that never returns there may be mere padding. */
bool binary_continues(const struct binary *binary, const struct instruction *call);
/* Whether more compiled code of the same function follows an instruction that does not lead on. */
bool binary_has_more_code(const struct binary *binary, const struct instruction *instruction);
/* Whether a function starts above `after` and at or below `up_to`. */
bool binary_has_entry_within(const struct binary *binary, uint64_t after, uint64_t up_to);
/* Where a GOT slot leads, if that is a function of this same file. */
bool binary_resolve_slot(const struct binary *binary, uint64_t slot, uint64_t *address);
/* The symbol that a call instruction calls, in this file or through the PLT; "" if unknown. */
const char *binary_callee(const struct binary *binary, const struct instruction *call);
