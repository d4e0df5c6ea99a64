#include "gate/code/assembler.h"

enum {
    REX = 0x40,
    REX_WIDE = 0x48
};

void emit_bytes(struct assembler *code, const void *bytes, size_t size)
{
    ARRAY_APPEND(&code->bytes, (const unsigned char *)bytes, size);
}

void emit_padding(struct assembler *code, uint64_t end)
{
    while (here(code) < end)
        EMIT(code, OPCODE_BREAKPOINT);
}

void emit_distance(struct assembler *code, uint64_t address, size_t rest)
{
    int64_t distance = (int64_t)(address - (here(code) + sizeof(int32_t) + rest));
    code->is_out_of_reach |= distance != (int32_t)distance;
    emit_bytes(code, &distance, sizeof(int32_t));
}

void emit_jump(struct assembler *code, uint64_t address)
{
    EMIT(code, OPCODE_JUMP);
    emit_distance(code, address, 0);
}

void emit_copy(struct assembler *code, enum reg to, enum reg from)
{
    EMIT(code, (uint8_t)(REX_WIDE | from >> 3 << 2 | to >> 3), 0x89,
         (uint8_t)(0xc0 | (from & 7) << 3 | (to & 7)));
}

void emit_constant(struct assembler *code, enum reg to, uint64_t value)
{
    bool is_wide = value > UINT32_MAX;
    if (is_wide || to >= REG_8)
        EMIT(code, (uint8_t)((is_wide ? REX_WIDE : REX) | to >> 3));
    EMIT(code, (uint8_t)(0xb8 | (to & 7)));
    emit_bytes(code, &value, is_wide ? sizeof(uint64_t) : sizeof(uint32_t));
}

void emit_move_stack(struct assembler *code, int32_t distance)
{
    EMIT(code, REX_WIDE, 0x8d, 0xa4, 0x24); /* lea distance(%rsp), %rsp */
    emit_bytes(code, &distance, sizeof distance);
}
