/* The blocks that are in use, sorted by address, with an index that finds the block around any
 * address in a step or two. A block is known by its position in the table.
 *
 * Blocks that lie close together form a run, and each run is cut into equal buckets, about one for
 * every two blocks. So the table takes 18 bytes a block, whatever their sizes and the gaps. */
#pragma once

#include "base/array.h"

#define NO_BLOCK UINT32_MAX
#define MAX_BLOCKS (UINT32_MAX / 2)
#define MAX_BLOCK_SIZE ((UINT64_C(1) << 56) - 1)

enum block_state {
    BLOCK_UNSEEN, /* only until the blocks are marked */
    BLOCK_HELD,   /* a root leads to it */
    /* No root that we have leads to it, but some are missing. It is neither held nor lost. */
    BLOCK_UNPROVEN,
    BLOCK_LOST_HEAD,  /* no other block points to it */
    BLOCK_LOST_CYCLE, /* one of several that point to each other, and that no other points to */
    BLOCK_LOST_BELOW, /* it hangs off a head or a cycle */
};

struct scan_block {
    uint64_t start;
    uint64_t size : 56;
    uint64_t state : 6;          /* an enum block_state */
    uint64_t has_exact_link : 1; /* the word that its link names points to its start */
    uint64_t follows_root : 1;   /* its parent is a root, not a block */
};

struct block_run {
    uint64_t start, end;
    unsigned shift; /* a bucket spans 1 << shift bytes */
    size_t first_bucket;
};

/* All zeros is an empty table. Add blocks in any order, then index them. */
struct block_table {
    ARRAY(struct scan_block) list;
    ARRAY(struct block_run) runs;
    ARRAY(uint32_t) buckets;  /* the last block that starts at or before each bucket's start */
    uint64_t lowest, highest; /* every block lies between them */
    uint64_t affordable;      /* how many blocks there was memory for, when last asked */
    uint64_t dropped_blocks,
        dropped_bytes; /* for want of memory to mark them; the table is useless */
};

#define BLOCKS_BETWEEN_CHECKS 16384
#define GRAPH_BYTES_PER_BLOCK 26 /* all that a scan needs later, beside the table */

/* Whether there is memory to scan so many blocks, and some more. */
bool blocks_may_grow(struct block_table *table);

static inline void blocks_add(struct block_table *table, uint64_t start, uint64_t size)
{
    if (UNLIKELY((table->list.count + 1) % BLOCKS_BETWEEN_CHECKS == 0) && !blocks_may_grow(table)) {
        table->dropped_blocks++;
        table->dropped_bytes += size;
        return;
    }
    ARRAY_PUSH(&table->list, (struct scan_block){.start = start, .size = size & MAX_BLOCK_SIZE});
}

/* Sorts and indexes. A block that overlaps the next is cut short, of two at one address the larger
 * stays, and those past MAX_BLOCKS are dropped. */
void blocks_index(struct block_table *table);
void blocks_deinit(struct block_table *table);

/* The block that the address is in, or else just past the end of; or NO_BLOCK. */
uint32_t blocks_find(const struct block_table *table, uint64_t address);
/* The block that starts exactly there, or NO_BLOCK. */
uint32_t blocks_find_start(const struct block_table *table, uint64_t address);
/* How many blocks start below the address. */
uint32_t blocks_count_below(const struct block_table *table, uint64_t address);

/* blocks_find in two steps, for those who fetch ahead. The first gives NULL far from any block. */
const uint32_t *blocks_bucket(const struct block_table *table, uint64_t address);
uint32_t blocks_find_in(const struct block_table *table, const uint32_t *bucket, uint64_t address);

/* A quick test that most words fail. */
static inline bool blocks_may_hold(const struct block_table *table, uint64_t address)
{
    return address - table->lowest <= table->highest - table->lowest;
}

static inline uint64_t block_end(const struct scan_block *block)
{
    return block->start + block->size;
}

static inline bool block_is_lost(const struct scan_block *block)
{
    return block->state >= BLOCK_LOST_HEAD;
}
