/* A cache has a stack of free blocks for each class, and a row of bins that say how much of each
 * stack is valid. The row may be in any kind of TLS or in a block, so it is found by its shape. */
#pragma once

#include "scan/heap/common/slabs.h"

void keep_jemalloc_caches(struct raw_part *raw);
/* The slabs must be sorted. The bins of 5.2 are too much like other data to be tried without need.
 */
void take_jemalloc_caches(struct slab_walk *walk, bool has_5_2);
