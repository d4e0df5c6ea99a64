/* The few x86-64 instructions that stubs and errands are made of. */
#pragma once

#include "base/array.h"

/* As instructions encode them. */
/* clang-format off */
enum reg { REG_AX, REG_CX, REG_DX, REG_BX, REG_SP, REG_BP, REG_SI, REG_DI, REG_8, REG_9, REG_10, REG_11 };
/* clang-format on */

enum {
    OPCODE_CALL = 0xe8,
    OPCODE_JUMP = 0xe9,
    OPCODE_BREAKPOINT = 0xcc,
    THREAD_SEGMENT_PREFIX = 0x64, /* %fs: */
    JUMP_SIZE = 5,
};

/* Set the first member and leave the rest zero. */
struct assembler {
    uint64_t origin; /* the address of the first byte */
    byte_array bytes;
    bool is_out_of_reach; /* some distance did not fit in 32 bits */
};

static inline uint64_t here(const struct assembler *code)
{
    return code->origin + code->bytes.count;
}

#define EMIT(code, ...) \
    emit_bytes(code, (const unsigned char[]){__VA_ARGS__}, sizeof(unsigned char[]){__VA_ARGS__})

void emit_bytes(struct assembler *code, const void *bytes, size_t size);
/* Fills with breakpoints up to that address. */
void emit_padding(struct assembler *code, uint64_t end);
/* To `address`, from the end of an instruction that has `rest` more bytes. */
void emit_distance(struct assembler *code, uint64_t address, size_t rest);

/* None of these changes the flags. */
void emit_jump(struct assembler *code, uint64_t address);
void emit_copy(struct assembler *code, enum reg to, enum reg from);
void emit_constant(struct assembler *code, enum reg to, uint64_t value);
void emit_move_stack(struct assembler *code, int32_t distance);
