/* Instructions are decoded by their bits, which is short on this processor. capstone 4 knows
 * neither pointer authentication nor the atomics that distributions compile with. */
#pragma once

#include "arch/instruction.h"

/* DWARF numbers, which perf uses too. Those of x0 to x30 are 0 to 30. */
enum {
    ARM64_FP = 29,
    ARM64_LR,
    ARM64_SP,
    ARM64_PC
};

enum {
    ARM64_INSTRUCTION_SIZE = 4
};

#define ARM64_SYSTEM_CALL 0xd4000001U

bool arm64_is_direct_call(uint32_t word);
bool arm64_is_indirect_call(uint32_t word);
bool arm64_decode(const unsigned char *code, size_t size, struct instruction *instruction);
