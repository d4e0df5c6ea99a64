/* Which pages of a mapping can be read without faulting any in, by /proc/PID/pagemap. */
#pragma once

#include "process/image/copy.h"

#define ENTRY_PRESENT (UINT64_C(1) << 63)
#define ENTRY_SWAPPED (UINT64_C(1) << 62)
#define ENTRY_FILE (UINT64_C(1) << 61)
#define ENTRY_GUARD (UINT64_C(1) << 58)
#define ENTRY_EXCLUSIVE (UINT64_C(1) << 56)

struct pagemap {
    int descriptor;
    uint64_t page_size;
    nanoseconds deadline;
    _Atomic bool cannot_skip_holes; /* as before Linux 6.7; it finds that out by itself */
};

/* Adds the pages that the process has written, or for a shared mapping all that it has in use. The
 * region's `rest` must be REST_MISSING if any are in swap. Returns 0, ETIME or another errno. */
int pagemap_add_pieces(struct pagemap *pagemap, const struct image_region *region, uint32_t index,
                       piece_array *pieces);
