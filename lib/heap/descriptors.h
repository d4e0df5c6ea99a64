/* File descriptors as blocks whose addresses are their numbers. */
#pragma once

#include "base/call.h"
#include "heap/ledger.h"

/* Returns whether the heap held it. */
bool descriptors_close(struct ledger *ledger, struct heap *heap, uint64_t number, nanoseconds time);
/* Closes those that the heap holds. Whether the other numbers were open is unknown. */
void descriptors_close_range(struct ledger *ledger, struct heap *heap,
                             const uint64_t operands[OPERAND_COUNT], nanoseconds time);
