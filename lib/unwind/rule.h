/* One step of unwinding: from a frame's registers to its caller's, by the module's call frame
 * information. libdw decodes the CFI once for each address; nearly every row then reduces to a few
 * offsets, and the rest keep their DWARF expressions. */
#pragma once

#include "elf/module.h"
#include "unwind/snapshot.h"

enum rule_kind {
    RULE_UNDECODED,
    RULE_OFFSETS,
    RULE_EXPRESSIONS,
    /* A guess, for code without CFI. Most of that is generated, at run time or like V8's built-ins
     * beforehand, by runtimes that keep frame pointers for profilers. */
    RULE_FRAME_POINTER,
    RULE_OUTERMOST,
    RULE_NO_FILE,
    RULE_NO_CFI, /* or none that can be used */
};

struct rule {
    uint8_t kind;
    bool is_signal_frame;       /* its caller was interrupted, not calling: that address is exact */
    struct frame_layout layout; /* for RULE_OFFSETS */
    Dwarf_Frame *expressions;
};

void rule_decode(struct rule *rule, const struct arch *arch, struct module *module,
                 uint64_t file_offset);
void rule_deinit(struct rule *rule);

/* On success the snapshot's registers, and its `is_exact`, are the caller's. */
enum stack_end rule_apply(const struct rule *rule, struct snapshot *snapshot);
