/* One step of unwinding: from a frame's registers to its caller's, by the module's call frame
 * information. libdw decodes the CFI once for each address; nearly every row then reduces to a few
 * offsets, and the rest keep their DWARF expressions. */
#pragma once

#include "arch/arch.h"
#include "elf/module.h"
#include "stacks/stacks.h"

/* A copy of the stack from `start` upwards. */
struct snapshot {
    uint64_t start;
    const unsigned char *bytes;
    size_t size;
};

enum rule_kind {
    RULE_UNDECODED,
    RULE_OFFSETS,
    RULE_EXPRESSIONS,
    RULE_FRAME_POINTER, /* a guess */
    RULE_OUTERMOST,
    RULE_NO_FILE,
    RULE_NO_CFI, /* or none that can be used */
};

struct rule {
    uint8_t kind;
    bool is_signal_frame; /* its caller was interrupted, not calling: that address is exact */
    struct frame_layout layout;
    Dwarf_Frame *expressions;
};

void rule_decode(struct rule *rule, const struct arch *arch, struct module *module,
                 uint64_t file_offset);
void rule_deinit(struct rule *rule);

/* Returns STACK_END_UNKNOWN if `registers` are now the caller's, and else why there is none. */
enum stack_end rule_apply(const struct rule *rule, const struct arch *arch,
                          const struct snapshot *snapshot, struct registers *registers);

/* Likewise, STACK_END_UNKNOWN on success. */
static inline enum stack_end snapshot_read(const struct snapshot *snapshot, uint64_t address,
                                           uint64_t *word)
{
    enum {
        LARGEST_USUAL_STACK = 8 << 20
    };
    uint64_t offset = address - snapshot->start;
    if (UNLIKELY(offset > snapshot->size || snapshot->size - offset < sizeof *word))
        return offset < LARGEST_USUAL_STACK ? STACK_END_SNAPSHOT : STACK_END_OTHER_STACK;
    memcpy(word, snapshot->bytes + offset, sizeof *word);
    return STACK_END_UNKNOWN;
}
