/* A thread as the unwinder sees it: the registers of the frame that the walk has reached, and a
 * copy of the stack. Whatever reads it returns STACK_GOES_ON, or else why the walk ends there. */
#pragma once

#include "arch/arch.h"
#include "stacks/stacks.h"

struct snapshot {
    const struct arch *arch;
    struct registers registers;
    uint64_t start; /* the address of the first of `bytes` */
    const unsigned char *bytes;
    size_t size;
    uint64_t code_mask; /* see arch_code_mask */
    bool is_exact; /* the thread was stopped at that instruction; else it is a return address */
};

static inline enum stack_end snapshot_read(const struct snapshot *snapshot, uint64_t address,
                                           uint64_t *word)
{
    const uint64_t largest_usual_stack = 8 << 20;
    uint64_t offset = address - snapshot->start;
    if (UNLIKELY(offset > snapshot->size || snapshot->size - offset < sizeof *word))
        return offset < largest_usual_stack ? STACK_END_SNAPSHOT : STACK_END_OTHER_STACK;
    memcpy(word, snapshot->bytes + offset, sizeof *word);
    return STACK_GOES_ON;
}
