/* What a scan found for each block, by its address. Like the result, it outlives the image, but it
 * takes 16 bytes a block. */
#pragma once

#include "base/array.h"

struct block_fate {
    uint64_t address;
    uint32_t kind; /* an index into the result's kinds */
};

typedef ARRAY(struct block_fate) block_fates; /* sorted by address */

/* The block that starts at the address; NULL if none that is in use does. */
static inline const struct block_fate *block_fates_find(const block_fates *fates, uint64_t address)
{
    size_t count = ARRAY_COUNT_UP_TO(fates, address, address);
    return count > 0 && fates->items[count - 1].address == address ? &fates->items[count - 1]
                                                                   : NULL;
}
