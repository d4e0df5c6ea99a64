/* The past sizes of live blocks that realloc has grown. A growing buffer belongs to whichever
 * site resized it last, so no site's history shows its growth. */
#pragma once

#include "base/intern.h"
#include "heap/heap.h"
#include "heap/history.h"

enum {
    LINEAGE_MIN_SIZE = 1024, /* smaller blocks would cost more to follow than they hold */
    LINEAGE_POINTS = 32
};

/* All zeros is empty. */
struct lineages {
    struct number_set positions; /* of the blocks as they are now */
    ARRAY(struct history) sizes; /* by the id of that position */
};

/* NULL if the block has no lineage. */
const struct history *lineages_find(const struct lineages *lineages, const struct block *block);
/* Removes the block's lineage, which the caller then owns. It is empty if there was none. */
struct history lineages_take(struct lineages *lineages, const struct block *block);
/* Takes ownership of `sizes`. */
void lineages_put(struct lineages *lineages, const struct block *block, struct history sizes);
void lineages_resize(struct lineages *lineages, const struct block *old, const struct block *block);
void lineages_deinit(struct lineages *lineages);

static inline void lineages_forget(struct lineages *lineages, const struct block *block)
{
    if (UNLIKELY(block->size >= LINEAGE_MIN_SIZE && lineages->sizes.count > 0)) {
        struct history sizes = lineages_take(lineages, block);
        history_deinit(&sizes);
    }
}
