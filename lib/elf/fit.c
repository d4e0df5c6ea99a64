#include "elf/fit.h"

#include "arch/arch.h"
#include "elf/elf_file.h"

enum {
    ENOUGH_CALLS = 256,
    LONGEST_CALL = 7, /* without prefixes */
};

void module_note_call(struct module *module, uint64_t offset)
{
    if (module->build_id.size == 0 && !module->is_jit && module->calls.count < ENOUGH_CALLS)
        ARRAY_PUSH(&module->calls, offset);
}

/* Of x86-64's `call r/m`, FF /2, or 0 for another instruction. Reads three bytes. */
static size_t indirect_call_length(const unsigned char *code)
{
    unsigned mode = code[1] >> 6;
    unsigned base = code[1] & 7U;
    if (code[0] != 0xff || (code[1] >> 3 & 7U) != 2)
        return 0;
    if (mode == 3)
        return 2;
    bool has_index = base == 4;
    bool is_absolute = mode == 0 && (has_index ? code[2] & 7U : base) == 5;
    return 2U + has_index + (mode == 2 || is_absolute ? 4 : mode);
}

static bool ends_call(Elf *elf, uint64_t offset)
{
    size_t size = 0;
    const unsigned char *file = (const unsigned char *)elf_rawfile(elf, &size);
    if (!file || offset < LONGEST_CALL || offset >= size - 1)
        return false;
    const unsigned char *next = file + offset + 1;
    for (size_t length = 2; length <= LONGEST_CALL; length++)
        if (indirect_call_length(next - length) == length)
            return true;
    return next[-5] == 0xe8;
}

enum planting {
    NOT_PLANTED,
    PLANTED_FOR_SIGNAL,
    PLANTED_FOR_CONTEXT
};

/* The kernel and makecontext plant return addresses that no call made: the starts of functions. */
static enum planting planting_after(const struct module *module, uint64_t offset)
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
    return start == address && count == 1 && cfa->number2 == sizeof(uint64_t) ? PLANTED_FOR_CONTEXT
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
    return !ends_call(module->elf, offset) &&
           planting_after(module, offset) == PLANTED_FOR_CONTEXT && !has_unwind_row(module, offset);
}

bool module_fits_calls(const struct module *module)
{
    GElf_Ehdr header;
    if (gelf_getehdr(module->elf, &header) && header.e_machine != ARCH_ELF_MACHINE)
        return true; /* its calls are not ones that we know */
    size_t misfits = 0;
    ARRAY_FOR_EACH(offset, &module->calls)
        misfits +=
            !ends_call(module->elf, *offset) && planting_after(module, *offset) == NOT_PLANTED;
    /* A few may be the garbage at the end of a frame-pointer chain. */
    return misfits == 0 || misfits * 4 < module->calls.count;
}
