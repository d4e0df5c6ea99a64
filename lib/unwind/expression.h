/* The DWARF expressions found in call frame information: signal frames, realigned stacks, PLT
 * entries and hand-written assembly. There are no branches, so every evaluation ends. */
#pragma once

#include "unwind/snapshot.h"

#include <elfutils/libdw.h>

struct expression {
    const Dwarf_Op *operations;
    size_t count;
};

enum stack_end evaluate_value(const struct snapshot *snapshot, uint64_t cfa,
                              struct expression expression, uint64_t *value);
/* Fetches the value from the place that the expression describes. */
enum stack_end evaluate_location(const struct snapshot *snapshot, uint64_t cfa,
                                 struct expression expression, uint64_t *value);
