/* All that differs by processor: one table for each, which arch.h chooses at run time. Registers
 * go by their DWARF numbers everywhere, and a set of them is a mask with one bit for each.
 *
 * To add a processor:
 *  1. Write a file like x86_64.c. Only recording needs `describe`, which is most of it.
 *  2. List its table in arch.c.
 *  3. Raise the limits below if it needs more; past 32 registers, widen the masks too.
 *  4. If its calls leave the return address in a register, teach that to unwind/ and plan/flow.c.
 *  5. If its pages are larger, give heap/ranges.c the trace's table in place of the assumed one.
 *  6. Give probes/fd.json its numbers for the system calls that close. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
    ARCH_MAX_REGISTERS = 17,
    ARCH_MAX_ARGUMENTS = 6, /* passed in registers */
    ARCH_MAX_SAVED = 7,     /* in one frame, with the return address */
    /* On every processor, an address and its offset in the mapped file agree modulo this. */
    ARCH_SMALLEST_PAGE = 4096,
};

/* Where a frame keeps its caller's registers. The CFA, or canonical frame address, is the caller's
 * stack pointer. */
struct frame_layout {
    uint8_t cfa_register;
    int32_t cfa_offset;
    uint8_t saved_count;
    uint8_t saved_registers[ARCH_MAX_SAVED];
    int32_t saved_offsets[ARCH_MAX_SAVED]; /* from the CFA */
};

/* A word in one of the register sets, which ptrace and core files both name by a note's type. */
struct register_place {
    unsigned note, word;
};

/* How a stopped thread's registers are read. */
struct thread_state {
    unsigned notes[3];   /* the sets that can hold a pointer; NT_PRSTATUS comes first */
    size_t general_size; /* of that first set, in bytes */
    struct register_place stack_pointer, frame_pointer, instruction_pointer, thread_pointer;
    struct register_place system_call; /* its number, or -1 for a thread that is in none */
    unsigned memory_calls[6];          /* the system calls by which malloc takes and returns it */
    unsigned red_zone;                 /* bytes below the stack pointer that may be in use */
};

struct cs_insn;
struct instruction;

struct arch {
    const char *name;  /* for messages */
    const char *uname; /* as the kernel and perf.data spell it */
    unsigned elf_machine, plt_relocation, got_relocation;
    unsigned tls_module_relocation, tls_offset_relocation;
    unsigned thread_vector_offset; /* from the thread pointer, of the pointer to its TLS blocks */

    uint64_t page_size;       /* assumed of a traced machine; for this one, see host_page_size */
    uint64_t trampoline_page; /* what a pending return probe leaves in place of a return address */
    uint64_t end_of_stacks;   /* where the main stack ends when addresses are not randomized */

    unsigned register_count, argument_count;
    struct {
        const char *uprobe; /* as a probe definition spells it */
        unsigned perf_bit;  /* in sample_regs_user */
    } registers[ARCH_MAX_REGISTERS];
    unsigned instruction_pointer, stack_pointer, frame_pointer, result;
    unsigned arguments[ARCH_MAX_ARGUMENTS];
    uint32_t callee_saved;
    unsigned call_number;    /* the register that tells which system call is meant */
    const char *names_close; /* the instruction that puts the number of `close` there */
    size_t names_close_size;

    struct frame_layout with_frame_pointer;
    struct frame_layout at_ret; /* and at a function's first instruction */
    struct thread_state thread_state;

    /* Whether code[last] can be the last byte of a call. The byte after it must exist. */
    bool (*ends_call)(const unsigned char *code, size_t last);
    /* Of a call that ends there: whether it always leads to one function. */
    bool (*is_fixed_call)(const unsigned char *code, size_t last);
    unsigned capstone_arch, capstone_mode;
    /* Completes `instruction` from what capstone made of it. */
    void (*describe)(size_t capstone, const struct cs_insn *raw, struct instruction *instruction);
};
