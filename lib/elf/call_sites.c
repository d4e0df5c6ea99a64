#include "elf/call_sites.h"

#include "arch/arch.h"
#include "elf/elf_file.h"

enum {
    ENOUGH_CALLS = 256,
};

void module_note_call(struct module *module, uint64_t offset)
{
    if (module->build_id.size == 0 && !module->is_jit && module->calls.count < ENOUGH_CALLS)
        ARRAY_PUSH(&module->calls, offset);
}

static const struct arch *arch_of(Elf *elf)
{
    GElf_Ehdr header;
    return gelf_getehdr(elf, &header) ? arch_of_elf_machine(header.e_machine) : NULL;
}

static bool ends_call(const struct arch *arch, Elf *elf, uint64_t offset)
{
    size_t size = 0;
    const unsigned char *file = (const unsigned char *)elf_rawfile(elf, &size);
    return file && offset < size - 1 && arch->ends_call(file, offset);
}

enum planting {
    NOT_PLANTED,
    PLANTED_FOR_SIGNAL,
    PLANTED_FOR_CONTEXT
};

/* The kernel and makecontext plant return addresses that no call made: the starts of functions. */
static enum planting planting_after(const struct arch *arch, const struct module *module,
                                    uint64_t offset)
{
    Dwarf_CFI *cfi = module->eh_frame.cfi;
    uint64_t address;
    if (!cfi || !elf_offset_to_address(module->elf, offset + 1, &address))
        return NOT_PLANTED;

    AUTO_FREE Dwarf_Frame *row = NULL;
    Dwarf_Addr start;
    bool is_signal_frame;
    Dwarf_Op *cfa;
    size_t count;
    if (dwarf_cfi_addrframe(cfi, address, &row) != 0 ||
        dwarf_frame_info(row, &start, NULL, &is_signal_frame) < 0 ||
        dwarf_frame_cfa(row, &cfa, &count) != 0)
        return NOT_PLANTED;
    if (is_signal_frame)
        return PLANTED_FOR_SIGNAL;
    return start == address && count == 1 && cfa->number2 == (Dwarf_Word)arch->at_ret.cfa_offset
               ? PLANTED_FOR_CONTEXT
               : NOT_PLANTED;
}

static bool has_unwind_row(const struct module *module, uint64_t offset)
{
    AUTO_FREE Dwarf_Frame *row = NULL;
    uint64_t address;
    return elf_offset_to_address(module->elf, offset, &address) &&
           dwarf_cfi_addrframe(module->eh_frame.cfi, address, &row) == 0;
}

/* What lies before a function's start is padding. An exact address is code, and so has a row. */
bool module_starts_context(const struct module *module, uint64_t offset)
{
    const struct arch *arch = arch_of(module->elf) ?: arch_assumed;
    return !ends_call(arch, module->elf, offset) &&
           planting_after(arch, module, offset) == PLANTED_FOR_CONTEXT &&
           !has_unwind_row(module, offset);
}

bool module_matches_calls(const struct module *module)
{
    const struct arch *arch = arch_of(module->elf);
    if (!arch)
        return true; /* its calls are not ones that we know */
    size_t strays = 0;
    ARRAY_FOR_EACH(offset, &module->calls)
        strays += !ends_call(arch, module->elf, *offset) &&
                  planting_after(arch, module, *offset) == NOT_PLANTED;
    /* A few may be the garbage at the end of a frame-pointer chain. */
    return strays == 0 || strays * 4 < module->calls.count;
}
