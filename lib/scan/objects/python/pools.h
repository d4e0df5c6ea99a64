/* pymalloc maps arenas, cuts them into pools, and gives each pool to blocks of one size. A pool is
 * known by its header alone. An arena goes back to the kernel only once all its pools are empty. */
#pragma once

#include "python/layout.h"
#include "scan/heap/common/walker.h"

enum walk_outcome walk_pools(const struct walk_request *request, const struct python_layout *python,
                             struct heap_layout *layout);
