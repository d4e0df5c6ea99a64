#include "plan/inline_closes.h"

#include "elf/eh_frame.h"
#include "elf/elf_file.h"
#include "plan/flow.h"

enum {
    MAX_SETUP = 4 /* instructions from the one that gives the call's number to the call */
};

/* The same bytes may occur inside another instruction. A row of the CFI begins at a true one. */
static bool starts_instruction(const struct binary *binary, uint64_t address)
{
    AUTO_FREE Dwarf_Frame *row = cfi_find_row(binary->cfi, address);
    Dwarf_Addr at = 0;
    bool is_signal_frame = false; /* whose row begins a byte early */
    if (!row || dwarf_frame_info(row, &at, NULL, &is_signal_frame) < 0 || is_signal_frame)
        return false;
    struct instruction instruction;
    while (at < address && binary_decode(binary, at, &instruction))
        at = instruction.next;
    return at == address;
}

static bool is_within(const definition_array *functions, const struct binary *binary,
                      uint64_t address)
{
    ARRAY_FOR_EACH(function, functions) {
        CLEANUP(flow_deinit) struct flow flow;
        flow_explore(&flow, function->binary, function->address);
        if (function->binary == binary && number_set_find(&flow.addresses, address) != NO_ID)
            return true;
    }
    return false;
}

/* Finds the instruction before the system call, if the one at `address` leads straight to one. */
static bool find_last_step(const struct binary *binary, uint64_t address, struct instruction *last)
{
    struct instruction next;
    if (!binary_decode(binary, address, last))
        return false;
    for (int step = 0; step < MAX_SETUP && binary_decode(binary, last->next, &next); step++) {
        if (next.is_system_call)
            return true;
        if (next.kind >= INSTRUCTION_CALL || next.written >> arch_host()->call_number & 1)
            return false;
        *last = next;
    }
    return false;
}

static struct inline_close describe_close(const struct instruction *last)
{
    unsigned argument = arch_host()->arguments[0];
    struct inline_close found = {
        last->address, true, {OPERAND_HANDLE, FROM_REGISTER, argument, 32, true, 0}};
    if (last->written >> argument & 1) {
        found.has_handle = last->int_source != NO_REGISTER;
        found.handle.source = last->is_int_in_memory ? FROM_MEMORY : FROM_REGISTER;
        found.handle.number = last->int_source;
        found.handle.offset = (int)last->offset;
    }
    return found;
}

inline_close_array find_inline_closes(const struct binary *binary, const definition_array *probed)
{
    const struct arch *arch = arch_host();
    inline_close_array closes = {0};
    size_t size = 0;
    const char *file = elf_rawfile(binary->elf, &size);
    for (const char *at = file; at && (at = memmem(at, size - (size_t)(at - file),
                                                   arch->names_close, arch->names_close_size));
         at++) {
        uint64_t address;
        struct instruction last;
        if (elf_offset_to_address(binary->elf, (uint64_t)(at - file), &address) &&
            find_last_step(binary, address, &last) && starts_instruction(binary, address) &&
            !is_within(probed, binary, address))
            ARRAY_PUSH(&closes, describe_close(&last));
    }
    return closes;
}
