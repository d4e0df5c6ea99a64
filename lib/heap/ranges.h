/* Blocks that are address ranges, as mappings are: any part of one can be released, and a new one
 * replaces whatever it overlaps. Lengths are rounded up to whole pages. */
#pragma once

#include "heap/ledger.h"

void ranges_map(struct ledger *ledger, struct heap *heap, struct block block);

/* Spares ranges made after the event at `position`: another thread may have been given the
 * addresses before the unmapping call returned. Returns whether anything was there. */
bool ranges_unmap(struct ledger *ledger, struct heap *heap, uint64_t start, uint64_t length,
                  uint64_t position, nanoseconds time);
