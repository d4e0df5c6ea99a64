/* What is known of a heap before anything is marked: the blocks in use, and which memory is the
 * allocator's. A walker fills it in, or else it has only the blocks that a trace knows.
 *
 * Memory that is neither a block nor `claimed` may hold pointers, so a walker claims only what it
 * has understood. */
#pragma once

#include "process/image/image.h"
#include "scan/heap/blocks.h"

#define NO_THREAD UINT32_MAX

/* The blocks that start in this range, which a thread may be just getting or giving back. */
struct blocks_in_transit {
    uint64_t start, end;
    uint32_t thread;
};

struct heap_layout {
    const char *allocator; /* its name, or NULL if the blocks were given */
    uint64_t block_header; /* the bytes before each block that are the allocator's */
    struct block_table blocks;
    range_array claimed; /* sorted and disjoint: blocks, free memory and the allocator's books */
    ARRAY(struct blocks_in_transit) in_transit;

    uint32_t arenas;
    uint64_t header_bytes; /* what the blocks in use take beyond their sizes */
    uint64_t free_bytes;   /* resident or not, and with the two below */
    uint64_t cached_bytes; /* free, but kept for one thread */
    uint64_t top_bytes;    /* free at the ends of arenas; the rest lies between blocks */
    uint64_t mapped_blocks, mapped_bytes; /* blocks with a mapping of their own, with headers */
    uint64_t unwalked_bytes;              /* the allocator's, but not understood */

    bool is_partial;  /* blocks are missing from the table; a warning says why */
    bool is_in_doubt; /* and some that are in it may be free, so none is proven lost */
    struct warnings warnings;
};

void heap_layout_deinit(struct heap_layout *layout);
