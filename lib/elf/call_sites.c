#include "elf/call_sites.h"

#include "elf/elf_file.h"

enum {
    ENOUGH_CALLS = 256,
};

void module_note_call(struct module *module, uint64_t offset)
{
    if (module->build_id.size == 0 && !module->is_jit && module->calls.count < ENOUGH_CALLS)
        ARRAY_PUSH(&module->calls, offset);
}

static bool ends_call(const struct module *module, uint64_t offset)
{
    size_t size = 0;
    const unsigned char *file = (const unsigned char *)elf_rawfile(module->elf, &size);
    return file && offset < size - 1 && module->arch->ends_call(file, offset);
}

bool module_calls_by_pointer(const struct module *module, uint64_t offset)
{
    return module->dwfl && module->arch && ends_call(module, offset) &&
           !module->arch->is_fixed_call((const unsigned char *)elf_rawfile(module->elf, NULL),
                                        offset);
}

static Dwarf_Frame *row_at(const struct module *module, uint64_t offset, uint64_t *address)
{
    bool is_loaded = elf_offset_to_address(module->elf, offset, address);
    return is_loaded ? cfi_find_row(module->eh_frame.cfi, *address) : NULL;
}

enum planting {
    NOT_PLANTED,
    PLANTED_FOR_SIGNAL,
    PLANTED_FOR_CONTEXT
};

static bool starts_signal_return(const struct module *module, uint64_t offset)
{
    const uint32_t wanted = module->arch->signal_return_instruction;
    size_t size = 0;
    const char *file = elf_rawfile(module->elf, &size);
    return wanted && file && offset < size && size - offset >= sizeof wanted &&
           memcmp(file + offset, &wanted, sizeof wanted) == 0;
}

/* The kernel and makecontext plant return addresses that no call made: the starts of functions. */
static enum planting planting_after(const struct module *module, uint64_t offset)
{
    if (starts_signal_return(module, offset + 1))
        return PLANTED_FOR_SIGNAL;
    uint64_t address = 0;
    AUTO_FREE Dwarf_Frame *row = row_at(module, offset + 1, &address);
    Dwarf_Addr start;
    bool is_signal_frame;
    Dwarf_Op *cfa;
    size_t count;
    if (!row || dwarf_frame_info(row, &start, NULL, &is_signal_frame) < 0 ||
        dwarf_frame_cfa(row, &cfa, &count) != 0)
        return NOT_PLANTED;
    if (is_signal_frame)
        return PLANTED_FOR_SIGNAL;
    bool is_frameless = count == 1 && cfa->number2 == (Dwarf_Word)module->arch->at_ret.cfa_offset;
    return start == address && is_frameless ? PLANTED_FOR_CONTEXT : NOT_PLANTED;
}

/* What lies before a function's start is padding. An exact address is code, and so has a row. */
bool module_starts_context(const struct module *module, uint64_t offset)
{
    if (!module->arch || ends_call(module, offset) ||
        planting_after(module, offset) != PLANTED_FOR_CONTEXT)
        return false;
    AUTO_FREE Dwarf_Frame *row = row_at(module, offset, &(uint64_t){0});
    return !row;
}

bool module_matches_calls(const struct module *module)
{
    if (!module->arch)
        return true;
    size_t strays = 0;
    ARRAY_FOR_EACH(offset, &module->calls)
        strays += !ends_call(module, *offset) && planting_after(module, *offset) == NOT_PLANTED;
    /* A few may be the garbage at the end of a frame-pointer chain. */
    return strays == 0 || strays * 4 < module->calls.count;
}
