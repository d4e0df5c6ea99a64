#include "elf/fit.h"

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

/* The kernel and makecontext plant return addresses that no call made: the starts of functions. */
static bool precedes_trampoline(const struct module *module, uint64_t offset)
{
    Dwarf_CFI *cfi = module->eh_frame.cfi;
    uint64_t address;
    if (!cfi || !elf_offset_to_address(module->elf, offset + 1, &address))
        return false;

    AUTO_FREE Dwarf_Frame *row = NULL;
    Dwarf_Addr start;
    bool is_signal_frame;
    Dwarf_Op *cfa;
    size_t count;
    if (dwarf_cfi_addrframe(cfi, address, &row) != 0 ||
        dwarf_frame_info(row, &start, NULL, &is_signal_frame) < 0 ||
        dwarf_frame_cfa(row, &cfa, &count) != 0)
        return false;
    return is_signal_frame || (start == address && count == 1 && cfa->number2 == sizeof(uint64_t));
}

bool module_fits_calls(const struct module *module)
{
    size_t misfits = 0;
    ARRAY_FOR_EACH(offset, &module->calls)
        misfits += !ends_call(module->elf, *offset) && !precedes_trampoline(module, *offset);
    /* A few may be the garbage at the end of a frame-pointer chain. */
    return misfits == 0 || misfits * 4 < module->calls.count;
}
