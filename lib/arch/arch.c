#include "arch/arch.h"

#include <string.h>

const struct arch_register_names arch_registers[REGISTER_COUNT] = {
    [REGISTER_AX] = {"%ax", 0},    [REGISTER_BX] = {"%bx", 1},    [REGISTER_CX] = {"%cx", 2},
    [REGISTER_DX] = {"%dx", 3},    [REGISTER_SI] = {"%si", 4},    [REGISTER_DI] = {"%di", 5},
    [REGISTER_BP] = {"%bp", 6},    [REGISTER_SP] = {"%sp", 7},    [REGISTER_IP] = {"%ip", 8},
    [REGISTER_R8] = {"%r8", 16},   [REGISTER_R9] = {"%r9", 17},   [REGISTER_R10] = {"%r10", 18},
    [REGISTER_R11] = {"%r11", 19}, [REGISTER_R12] = {"%r12", 20}, [REGISTER_R13] = {"%r13", 21},
    [REGISTER_R14] = {"%r14", 22}, [REGISTER_R15] = {"%r15", 23},
};

const enum arch_register arch_arguments[ARCH_ARGUMENT_COUNT] = {
    REGISTER_DI, REGISTER_SI, REGISTER_DX, REGISTER_CX, REGISTER_R8, REGISTER_R9,
};

void registers_from_perf(struct registers *registers, uint64_t mask, const void *words)
{
    *registers = (struct registers){0};
    for (unsigned number = 0; number < REGISTER_COUNT; number++) {
        uint64_t bit = UINT64_C(1) << arch_registers[number].perf_bit;
        if (!(mask & bit))
            continue;
        size_t index = (size_t)__builtin_popcountll(mask & (bit - 1));
        memcpy(&registers->values[number], (const char *)words + index * sizeof(uint64_t),
               sizeof(uint64_t));
        registers->known |= 1U << number;
    }
}

uint64_t registers_perf_mask(uint32_t registers)
{
    uint64_t mask = 0;
    for (unsigned number = 0; number < REGISTER_COUNT; number++)
        if (registers >> number & 1)
            mask |= UINT64_C(1) << arch_registers[number].perf_bit;
    return mask;
}
