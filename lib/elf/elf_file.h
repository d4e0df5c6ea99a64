/* Small questions about an ELF file. */
#pragma once

#include "base/build_id.h"
#include "base/cursor.h"
#include "base/span.h"

#include <gelf.h>

/* NULL if the descriptor is not an ELF file. */
Elf *elf_open(int descriptor);
void elf_end_pointee(Elf *const *elf);

struct build_id elf_build_id(Elf *elf);
/* Its size is 0 if the file has none or is not ELF. */
struct build_id file_build_id(int descriptor);

Elf_Scn *elf_find_section(Elf *elf, const char *name);
bool elf_is_go(Elf *elf);

/* Between file offsets, which perf and uprobes use, and the addresses of symbols and DWARF. */
bool elf_offset_to_address(Elf *elf, uint64_t offset, uint64_t *address);
bool elf_address_to_offset(Elf *elf, uint64_t address, uint64_t *offset);

struct elf_note {
    unsigned type;
    struct span owner;
    struct cursor body;
};

/* Takes the next from notes in memory. False if no whole one is left. */
bool elf_take_note(struct cursor *notes, struct elf_note *note);
