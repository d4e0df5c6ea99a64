#pragma once

#include "plan/flow.h"

/* Of an instruction that has a displacement_at; `bytes` are its own. */
static inline uint64_t operand_address(const struct instruction *instruction,
                                       const unsigned char *bytes)
{
    int32_t distance;
    memcpy(&distance, bytes + instruction->displacement_at, sizeof distance);
    return instruction->next + (uint64_t)(int64_t)distance;
}

/* Whether one of the flow's computed jumps may lead there. It errs towards yes. */
bool may_be_in_jump_table(const struct flow *flow, uint64_t address);
