/* Explains the free memory between an arena's blocks. Each gap is one free chunk, or would be once
 * malloc_trim has merged the fast bins; only a thread's cache stays as it is. */
#pragma once

#include "scan/heap/glibc/walk.h"

/* Fills in the layout's slack, once its table has only the blocks in use. */
void measure_gaps(struct walk *walk);
