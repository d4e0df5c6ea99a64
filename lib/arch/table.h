/* All that differs by processor: one table for each, which arch.h chooses at run time. Registers
 * go by their DWARF numbers everywhere, and a set of them is a mask with one bit for each.
 *
 * To add a processor, write a file like arm64.c and list its table in arch.c; only recording needs
 * `decode`. Raise the limits below if it needs more, and give probes/fd.json its number for
 * `close`.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
    ARCH_MAX_REGISTERS = 33,
    ARCH_MAX_ARGUMENTS = 6, /* passed in registers */
    ARCH_MAX_SAVED = 12,    /* in one frame, with the return address */
    /* On every processor, an address and its offset in the mapped file agree modulo this. */
    ARCH_SMALLEST_PAGE = 4096,
};

typedef uint64_t register_set;

#define REGISTER_BIT(number) ((register_set)1 << (number))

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
    struct register_place link_register;
    struct register_place system_call; /* its number, or -1 for a thread that is in none */
    /* Unless 0, the kernel does not tell: the register has the number only beside this. */
    uint32_t system_call_instruction;
    unsigned memory_calls[6]; /* the system calls by which malloc takes and returns it */
    unsigned futex_call;
    unsigned red_zone;        /* bytes below the stack pointer that may be in use */
    unsigned breakpoint_size; /* as perf_event_open wants it for an instruction */
    unsigned epoll_calls[3];  /* those that wait for its events */
};

/* Where the kernel keeps the registers of a thread that is asleep. */
struct task_layout {
    unsigned general_size;                /* of what its `pt_regs` share with NT_PRSTATUS */
    const char *thread_pointer, *vectors; /* members of its `task_struct` */
    unsigned first_vector, vectors_size;  /* in bytes, of those that a call preserves */
};

/* What the C library keeps on either side of the thread pointer. */
struct thread_layout {
    bool has_variables_above;    /* and the control block below; else it is the other way round */
    unsigned control_block_size; /* glibc's `struct pthread`, give or take a few words */
    unsigned vector_offset;      /* from the thread pointer, of the pointer to its TLS blocks */
    unsigned distance_to_frames; /* usually, from the control block's list of robust mutexes */
};

struct instruction;

struct arch {
    const char *name;  /* for messages */
    const char *uname; /* as the kernel and perf.data spell it */
    unsigned elf_machine, plt_relocation, got_relocation;
    unsigned tls_module_relocation, tls_offset_relocation, tls_descriptor_relocation;
    struct thread_layout thread_layout;

    uint64_t trampoline_page; /* what a pending return probe usually leaves as a return address */
    const char *shadow_stacks_since; /* the first Linux whose return probes allow for one */

    unsigned register_count, argument_count;
    struct {
        const char *uprobe; /* as a probe definition spells it */
        unsigned perf_bit;  /* in sample_regs_user */
    } registers[ARCH_MAX_REGISTERS];
    unsigned instruction_pointer, stack_pointer, frame_pointer, result;
    unsigned return_address; /* as CFI has it: a link register, or else the instruction pointer */
    unsigned arguments[ARCH_MAX_ARGUMENTS];
    register_set callee_saved;
    bool signs_return_addresses; /* in the bits above those of any address */
    unsigned call_number;        /* the register that tells which system call is meant */
    const char *names_close;     /* the instruction that puts the number of `close` there */
    size_t names_close_size;

    struct frame_layout with_frame_pointer;
    bool has_floating_frame_records; /* that layout does not tell where the frame ends */
    struct frame_layout at_ret;      /* and at a function's first instruction */
    /* Unless 0, a signal handler returns to code without CFI, and all the interrupted registers are
     * then this far above the stack pointer. */
    unsigned signal_registers_offset;
    uint32_t signal_return_instruction; /* the first of that code */
    struct thread_state thread_state;
    struct task_layout task_layout;
    /* A watchpoint fires after the write. Else the kernel must step past it, which not all do for
     * an event that has a BPF program. */
    bool watches_after_write;

    /* Whether code[last] can be the last byte of a call. The byte after it must exist. */
    bool (*ends_call)(const unsigned char *code, size_t last);
    /* Of a call that ends there: whether it always leads to one function. */
    bool (*is_fixed_call)(const unsigned char *code, size_t last);
    /* Completes an `instruction_at` its address. */
    bool (*decode)(const unsigned char *code, size_t size, struct instruction *instruction);
};

/* Empty if a call leaves its return address on the stack. */
static inline register_set arch_link_register(const struct arch *arch)
{
    return REGISTER_BIT(arch->return_address) & ~REGISTER_BIT(arch->instruction_pointer);
}
