/* What is particular to x86-64, apart from the instruction set (arch/x86_64.c). Registers go
 * by their DWARF numbers everywhere. */
#pragma once

#include <elf.h>
#include <stdbool.h>
#include <stdint.h>

#define ARCH_NAME "x86-64"
#define ARCH_UNAME "x86_64"

enum {
    ARCH_ELF_MACHINE = EM_X86_64,
    ARCH_PLT_RELOCATION = R_X86_64_JUMP_SLOT,
    ARCH_GOT_RELOCATION = R_X86_64_GLOB_DAT,
    ARCH_PAGE_SIZE = 4096,
    ARCH_ARGUMENT_COUNT = 6, /* passed in registers */
};

enum arch_register {
    REGISTER_AX,
    REGISTER_DX,
    REGISTER_CX,
    REGISTER_BX,
    REGISTER_SI,
    REGISTER_DI,
    REGISTER_BP,
    REGISTER_SP,
    REGISTER_R8,
    REGISTER_R9,
    REGISTER_R10,
    REGISTER_R11,
    REGISTER_R12,
    REGISTER_R13,
    REGISTER_R14,
    REGISTER_R15,
    REGISTER_IP,
    REGISTER_COUNT,
    REGISTER_RESULT = REGISTER_AX,
};

#define ARCH_CALLEE_SAVED                                                              \
    (1U << REGISTER_BX | 1U << REGISTER_BP | 1U << REGISTER_R12 | 1U << REGISTER_R13 | \
     1U << REGISTER_R14 | 1U << REGISTER_R15)

struct arch_register_names {
    const char *uprobe; /* as a probe definition spells it */
    unsigned perf_bit;  /* in sample_regs_user */
};

extern const struct arch_register_names arch_registers[REGISTER_COUNT];
extern const enum arch_register arch_arguments[ARCH_ARGUMENT_COUNT];

/* The kernel's page of uprobe trampolines, which a pending return probe leaves on the stack. */
#define ARCH_TRAMPOLINE_PAGE UINT64_C(0x7fffffffe000)
/* Where the main stack ends when addresses are not randomized. */
#define ARCH_END_OF_STACKS UINT64_C(0x7ffffffff000)

struct registers {
    uint64_t values[REGISTER_COUNT];
    uint32_t known; /* one bit for each */
};

/* Unpacks the registers of a perf sample: one 64-bit word, perhaps unaligned, for each bit of
 * `mask`. */
void registers_from_perf(struct registers *registers, uint64_t mask, const void *words);
/* The sample_regs_user that asks for these registers, given as one bit for each. */
uint64_t registers_perf_mask(uint32_t registers);
