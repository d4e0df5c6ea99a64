/* Machine instructions, reduced to what placing a probe needs to know. A processor's own file is
 * the only code that sees real opcodes. */
#pragma once

#include "arch/table.h"

enum instruction_kind {
    INSTRUCTION_OTHER,      /* clobbers `written`, and does who knows what else */
    INSTRUCTION_COMPUTE,    /* clobbers `written` and perhaps the flags, and nothing else */
    INSTRUCTION_COPY,       /* target = source + offset */
    INSTRUCTION_LOAD,       /* target = *(source + offset); target may be NO_REGISTER */
    INSTRUCTION_STORE,      /* *(target + offset) = source, which may be NO_REGISTER */
    INSTRUCTION_PUSH,       /* of source, likewise */
    INSTRUCTION_POP,        /* into target */
    INSTRUCTION_LEAVE,      /* the stack pointer takes the frame pointer, which is then popped */
    INSTRUCTION_TEST,       /* compares source with zero */
    INSTRUCTION_CALL,       /* of `destination`, or through the slot there; 0 if it is computed */
    INSTRUCTION_JUMP,       /* to `destination` */
    INSTRUCTION_BRANCH,     /* likewise, on a condition: of source, or else of the flags */
    INSTRUCTION_SLOT_JUMP,  /* to the address stored at `destination`, as in a PLT */
    INSTRUCTION_BLIND_JUMP, /* to a computed address */
    INSTRUCTION_RETURN,
    INSTRUCTION_TRAP,
};

enum {
    NO_REGISTER = ARCH_MAX_REGISTERS
};

struct instruction {
    enum instruction_kind kind;
    uint64_t address, next;
    unsigned target, source;
    int64_t offset;
    uint64_t destination;
    register_set written;
    /* Of a load or store: the register for the next word, what is added to the base register
     * afterwards, and how many bytes a store may change. */
    unsigned second;
    int64_t base_step;
    unsigned width;
    /* If it only copies an int into a register: the register that has it, or that points `offset`
     * bytes before it. Else NO_REGISTER. */
    unsigned int_source;
    bool is_int_in_memory;
    /* Where its bytes hold the 32-bit distance from `next` to a memory operand; 0 if they do not.
     */
    uint8_t displacement_at;
    bool is_system_call;
    bool is_nop;
    bool overwrites; /* all of the one register in `written`, which it does not read */
    bool keeps_flags;
    bool branches_if_zero;
    bool uses_return_address; /* perhaps, in the link register */
    bool is_emulated; /* a probe here costs a tenth of one that the kernel must single-step */
    bool refuses_probes;
};

static inline struct instruction instruction_at(uint64_t address)
{
    return (struct instruction){.address = address,
                                .target = NO_REGISTER,
                                .source = NO_REGISTER,
                                .second = NO_REGISTER,
                                .int_source = NO_REGISTER,
                                .width = sizeof(uint64_t)};
}
