/* What is known of a heap before anything is marked: the blocks in use, and which memory is the
 * allocator's. A walker fills it in, or else it has only the blocks that a trace knows.
 *
 * Memory that is neither a block nor `claimed` may hold pointers, so a walker claims only what it
 * has understood. */
#pragma once

#include "process/image/image.h"
#include "scan/heap/blocks.h"
#include "scan/heap/slack.h"

#define NO_THREAD UINT32_MAX

/* The blocks that start in this range, which a thread may be just getting or giving back. */
struct blocks_in_transit {
    uint64_t start, end;
    uint32_t thread;
};

/* The blocks that start in this range keep so much free memory from being returned. */
struct pinning {
    uint64_t start;
    uint32_t length;
    float bytes;
};

struct heap_layout {
    const char *allocator; /* the one with the most memory, or NULL if the blocks were given */
    const char *unwalked;  /* one that is in use, and whose release or build is unknown */
    uint32_t walked;       /* for walk_covers */
    uint64_t block_header; /* the bytes before each block that are that allocator's */
    bool has_inner_starts; /* what it gives for a request to align lies inside a larger block */
    struct block_table blocks;
    range_array claimed; /* sorted and disjoint: blocks, free memory and the allocators' books */
    ARRAY(struct blocks_in_transit) in_transit;

    uint32_t arenas;
    uint64_t free_bytes; /* resident or not */
    struct slack slack;
    ARRAY(struct pinning) pinnings;
    bool omits_pinnings; /* for want of memory */
    bool lacks_room;     /* for the walker's own lists, so it has left some blocks out */

    bool is_partial;  /* blocks are missing from the table; a warning says why */
    bool is_in_doubt; /* and some that are in it may be free, so none is proven lost */
    struct warnings warnings;
};

/* Only glibc has headers, and its small blocks are that much short of a multiple of 16. */
static inline uint64_t header_of_block(const struct heap_layout *layout, uint64_t size)
{
    return size < PAGE && size % (2 * WORD_SIZE) == 0 ? 0 : layout->block_header;
}

/* Whether a walker may add to such a list. If not, the layout becomes partial. */
bool heap_layout_has_room(struct heap_layout *layout, size_t count, size_t item_size);
#define LAYOUT_HAS_ROOM(layout, array) \
    heap_layout_has_room(layout, (array)->count, ARRAY_ITEM_SIZE(array))

/* It passes over a trifle, and over all once memory is short. */
void heap_layout_add_pinning(struct heap_layout *layout, struct address_range pins, uint64_t bytes);
/* Takes the other over. Both must have their blocks indexed. */
void heap_layout_join(struct heap_layout *layout, struct heap_layout *other);
void heap_layout_deinit(struct heap_layout *layout);
