/* Finds glibc's arenas and its settings by their shapes. */
#pragma once

#include "scan/heap/glibc/walk.h"

#define HEAP_ALIGNMENT MIB /* at least; 64 MiB unless huge pages are asked for */

/* Fills in `arenas`, and the totals of mapped blocks. There is one main arena for each copy of the
 * C library. */
void find_arenas(struct walk *walk);
