/* pymalloc maps arenas, cuts them into pools, and gives each pool to blocks of one size. A pool is
 * known by its header alone. An arena goes back to the kernel only once all its pools are empty. */
#pragma once

#include "python/layout.h"
#include "scan/heap/common/walker.h"

struct pool_header {
    uint32_t used, unused;
    uint64_t free_list;
    uint64_t next, previous; /* among the pools of its size that have room */
    uint32_t arena, size_index;
    uint32_t untouched, last_place; /* offsets of slots */
};

/* The size of its blocks; 0 if it is no pool's header. */
uint32_t pool_block_size(const struct python_layout *layout, const struct pool_header *header);

enum walk_outcome walk_pools(const struct walk_request *request, const struct python_layout *python,
                             struct heap_layout *layout);
