/* Finds all the memory that glibc has handed out from, in one sweep over the pages that were
 * written: the main arena's segments, the other arenas' heaps, and blocks with a mapping of their
 * own. The kernel merges all these with their neighbours, so regions tell nothing. */
#pragma once

#include "scan/heap/glibc/walk.h"

/* Adds the blocks in the order of their addresses. */
void sweep_memory(struct walk *walk);
