/* Chooses a processor's table: the host's for a recording, and for an analysis the one that the
 * trace names. */
#pragma once

#include "arch/table.h"

/* For a trace that names no processor, or an unknown one. */
extern const struct arch *const arch_assumed;
/* That of the running machine, or else the assumed one. */
const struct arch *arch_host(void);
/* Both return NULL for an unknown processor. */
const struct arch *arch_of_uname(const char *uname);
const struct arch *arch_of_elf_machine(unsigned machine);

uint32_t host_page_size(void);

struct registers {
    uint64_t values[ARCH_MAX_REGISTERS];
    uint32_t known;
};

/* A perf sample has one 64-bit word, perhaps unaligned, for each bit of `perf_mask`. */
void arch_unpack_registers(const struct arch *arch, uint64_t perf_mask, const void *words,
                           struct registers *registers);
/* The sample_regs_user that asks for these registers. */
uint64_t arch_perf_mask(const struct arch *arch, uint32_t registers);

/* The host's table under older names. New code uses arch_host(). */
#define ARCH_NAME "x86-64"
#define ARCH_ELF_MACHINE (arch_host()->elf_machine)
#define ARCH_PLT_RELOCATION (arch_host()->plt_relocation)
#define ARCH_GOT_RELOCATION (arch_host()->got_relocation)
#define ARCH_PAGE_SIZE host_page_size()
#define ARCH_ARGUMENT_COUNT ARCH_MAX_ARGUMENTS
#define ARCH_CALLEE_SAVED (arch_host()->callee_saved)
#define ARCH_END_OF_STACKS (arch_host()->end_of_stacks)
#define REGISTER_COUNT ARCH_MAX_REGISTERS
#define REGISTER_IP (arch_host()->instruction_pointer)
#define REGISTER_SP (arch_host()->stack_pointer)
#define REGISTER_BP (arch_host()->frame_pointer)
#define REGISTER_RESULT (arch_host()->result)
#define arch_registers (arch_host()->registers)
#define arch_arguments (arch_host()->arguments)
#define registers_from_perf(to, mask, words) arch_unpack_registers(arch_host(), mask, words, to)
#define registers_perf_mask(registers) arch_perf_mask(arch_host(), registers)
