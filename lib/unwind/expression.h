/* The DWARF expressions found in call frame information: signal frames, realigned stacks, PLT
 * entries and hand-written assembly. There are no branches, so every evaluation ends. */
#pragma once

#include "unwind/rule.h"

struct expression {
    const Dwarf_Op *operations;
    size_t count;
};

struct evaluation {
    const struct snapshot *snapshot;
    const struct registers *registers;
    uint64_t cfa;
};

/* Both return STACK_END_UNKNOWN on success. */
enum stack_end evaluate_value(const struct evaluation *evaluation, struct expression expression,
                              uint64_t *value);
/* Fetches the value from the place that the expression describes. */
enum stack_end evaluate_location(const struct evaluation *evaluation, struct expression expression,
                                 uint64_t *value);
