/* The blocks that are in use, sorted by address, with an index that finds the block around any
 * address in a step or two. A block is known by its position in the table.
 *
 * Blocks that lie close together form a run, and each run is cut into equal buckets, about one for
 * every four blocks. So the table takes 9 bytes a block, whatever their sizes and the gaps. */
#pragma once

#include "base/intern.h"
#include "process/image/sieve.h"

#define NO_BLOCK UINT32_MAX
#define MAX_BLOCKS (UINT32_MAX / 2)
#define ENTRY_SIZE_BITS 16
#define LARGE_BLOCK ((UINT64_C(1) << ENTRY_SIZE_BITS) - 1)

struct scan_block {
    uint64_t start, size;
};

/* A block's start, and below that its size, or LARGE_BLOCK if it has at least that. */
struct block_entry {
    uint64_t bits;
};

struct block_run {
    uint64_t start, end;
    unsigned shift; /* a bucket spans 1 << shift bytes */
    size_t first_bucket;
};

/* How many blocks there are of each size. */
struct size_counts {
    struct number_set sizes;
    ARRAY(uint64_t) counts;
    uint64_t blocks, bytes;
};

/* All zeros is an empty table. Add blocks in any order, then index them. */
struct block_table {
    ARRAY(struct block_entry) list;
    ARRAY(struct scan_block) large;
    ARRAY(struct block_run) runs;
    ARRAY(uint32_t) buckets;     /* the last block that starts at or before each bucket's start */
    uint64_t lowest, highest;    /* every block lies between them */
    uint64_t affordable;         /* how many blocks there was memory for, when last asked */
    struct size_counts unlisted; /* for want of memory; the table is then good only for totals */
};

void size_counts_add(struct size_counts *counts, uint64_t size);

/* Whether there is memory to list more blocks. */
bool blocks_may_grow(struct block_table *table);

/* It passes over one that does not end below HIGHEST_ADDRESS. */
static inline void blocks_add(struct block_table *table, uint64_t start, uint64_t size)
{
    if (UNLIKELY(saturating_add(start, size) >= HIGHEST_ADDRESS))
        return;
    if (UNLIKELY(table->list.count >= table->affordable) && !blocks_may_grow(table)) {
        size_counts_add(&table->unlisted, size);
        return;
    }
    if (UNLIKELY(size >= LARGE_BLOCK))
        ARRAY_PUSH(&table->large, (struct scan_block){start, size});
    ARRAY_PUSH(&table->list,
               (struct block_entry){start << ENTRY_SIZE_BITS | MIN(size, LARGE_BLOCK)});
}

/* Sorts and indexes. A block that overlaps the next is cut short, and of two at one address the
 * larger stays. */
void blocks_index(struct block_table *table);
/* Takes the other over. Both must be indexed, and it is afterwards. */
void blocks_join(struct block_table *table, struct block_table *other);
void blocks_deinit(struct block_table *table);

static inline struct scan_block block_of_entry(const struct block_table *table,
                                               struct block_entry entry)
{
    const struct scan_block block = {entry.bits >> ENTRY_SIZE_BITS, entry.bits & LARGE_BLOCK};
    return UNLIKELY(block.size == LARGE_BLOCK)
               ? table->large.items[ARRAY_COUNT_UP_TO(&table->large, start, block.start) - 1]
               : block;
}

static inline struct scan_block block_at(const struct block_table *table, uint32_t index)
{
    return block_of_entry(table, table->list.items[index]);
}

static inline uint64_t block_end(struct scan_block block)
{
    return block.start + block.size;
}

/* The block that the address is in, or else just past the end of; or NO_BLOCK. */
uint32_t blocks_find(const struct block_table *table, uint64_t address);
/* The block that starts exactly there, or NO_BLOCK. */
uint32_t blocks_find_start(const struct block_table *table, uint64_t address);
/* How many blocks start below the address. */
uint32_t blocks_count_below(const struct block_table *table, uint64_t address);

/* A quick test that most words fail. */
static inline bool blocks_may_hold(const struct block_table *table, uint64_t address)
{
    return address - table->lowest <= table->highest - table->lowest;
}

/* blocks_find in two steps, for those who fetch ahead. The first gives NULL far from any block. */
static inline const uint32_t *blocks_bucket(const struct block_table *table, uint64_t address)
{
    size_t before = ARRAY_COUNT_UP_TO(&table->runs, start, address);
    const struct block_run *run = before ? &table->runs.items[before - 1] : NULL;
    if (!run || address > run->end)
        return NULL;
    return &table->buckets.items[run->first_bucket + ((address - run->start) >> run->shift)];
}

static inline uint32_t blocks_find_in(const struct block_table *table, const uint32_t *bucket,
                                      uint64_t address)
{
    const uint64_t most = address << ENTRY_SIZE_BITS | LARGE_BLOCK;
    uint32_t found = bucket[0];
    /* The same few steps for nearly every bucket, so that the loop's end is foreseen. */
    for (uint32_t step = 1U << (31 - __builtin_clz((bucket[1] - found) | 7)); step > 0; step /= 2) {
        const uint32_t later = MIN(found + step, bucket[1]);
        found = table->list.items[later].bits <= most ? later : found;
    }
    return address <= block_end(block_at(table, found)) ? found : NO_BLOCK;
}
