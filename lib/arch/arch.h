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
/* For a size that a file states. */
bool is_page_size(uint64_t size);

struct registers {
    uint64_t values[ARCH_MAX_REGISTERS];
    register_set known;
};

/* A perf sample has one 64-bit word, perhaps unaligned, for each bit of `perf_mask`. */
void arch_unpack_registers(const struct arch *arch, uint64_t perf_mask, const void *words,
                           struct registers *registers);
/* The sample_regs_user that asks for these registers. */
uint64_t arch_perf_mask(const struct arch *arch, register_set registers);
/* The bits of a return address that are no signature, in a process whose code ends there. */
uint64_t arch_code_mask(const struct arch *arch, uint64_t end_of_code);
