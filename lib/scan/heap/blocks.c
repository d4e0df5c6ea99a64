#include "scan/heap/blocks.h"

#include "base/io/room.h"

#define MAX_GAP_IN_RUN MIB

bool blocks_may_grow(struct block_table *table)
{
    const uint64_t count = table->list.count;
    if (table->dropped_blocks == 0 && count + BLOCKS_BETWEEN_CHECKS > table->affordable)
        table->affordable = (memory_room() + count * sizeof(struct scan_block)) /
                            (sizeof(struct scan_block) + GRAPH_BYTES_PER_BLOCK);
    return count + BLOCKS_BETWEEN_CHECKS <= table->affordable;
}

static int compare_blocks(const void *left, const void *right)
{
    const struct scan_block *a = left;
    const struct scan_block *b = right;
    return COMPARE(a->start, b->start) ?: COMPARE((uint64_t)a->size, (uint64_t)b->size);
}

static bool is_sorted(const struct block_table *table)
{
    for (size_t i = 1; i < table->list.count; i++)
        if (table->list.items[i - 1].start >= table->list.items[i].start)
            return false;
    return true;
}

static void make_disjoint(struct block_table *table)
{
    struct scan_block *blocks = table->list.items;
    size_t kept = 0;
    for (size_t i = 0; i < table->list.count && kept < MAX_BLOCKS; i++) {
        uint64_t next = i + 1 < table->list.count ? blocks[i + 1].start : UINT64_MAX;
        if (blocks[i].size > next - blocks[i].start)
            blocks[i].size = (next - blocks[i].start) & MAX_BLOCK_SIZE;
        if (blocks[i].start < next)
            blocks[kept++] = blocks[i];
    }
    table->list.count = kept;
}

/* The run is the blocks from `first` to `last`. */
static void add_run(struct block_table *table, uint32_t first, uint32_t last)
{
    const struct scan_block *blocks = table->list.items;
    struct block_run run = {blocks[first].start, block_end(&blocks[last]), 0, table->buckets.count};
    while ((run.end - run.start) >> run.shift > (last - first) / 2 + 1)
        run.shift++;
    ARRAY_PUSH(&table->runs, run);

    size_t count = ((run.end - run.start) >> run.shift) + 1;
    ARRAY_RESERVE(&table->buckets, table->buckets.count + count + 1);
    uint32_t block = first;
    for (size_t i = 0; i < count; i++) {
        while (block < last && blocks[block + 1].start <= run.start + (i << run.shift))
            block++;
        table->buckets.items[table->buckets.count++] = block;
    }
    table->buckets.items[table->buckets.count++] = last;
}

void blocks_index(struct block_table *table)
{
    if (!is_sorted(table))
        ARRAY_SORT(&table->list, compare_blocks);
    make_disjoint(table);

    const struct scan_block *blocks = table->list.items;
    const uint32_t count = (uint32_t)table->list.count;
    table->runs.count = table->buckets.count = 0;
    for (uint32_t first = 0, i = 0; i < count; i++) {
        if (i + 1 == count || blocks[i + 1].start - block_end(&blocks[i]) > MAX_GAP_IN_RUN) {
            add_run(table, first, i);
            first = i + 1;
        }
    }
    table->lowest = count ? blocks[0].start : 0;
    table->highest = count ? block_end(&blocks[count - 1]) : 0;
}

void blocks_deinit(struct block_table *table)
{
    ARRAY_FREE(&table->list);
    ARRAY_FREE(&table->runs);
    ARRAY_FREE(&table->buckets);
    *table = (struct block_table){0};
}

const uint32_t *blocks_bucket(const struct block_table *table, uint64_t address)
{
    size_t before = ARRAY_COUNT_UP_TO(&table->runs, start, address);
    const struct block_run *run = before ? &table->runs.items[before - 1] : NULL;
    if (!run || address > run->end)
        return NULL;
    return &table->buckets.items[run->first_bucket + ((address - run->start) >> run->shift)];
}

uint32_t blocks_find_in(const struct block_table *table, const uint32_t *bucket, uint64_t address)
{
    const struct scan_block *blocks = table->list.items;
    uint32_t found = bucket[0];
    for (uint32_t count = bucket[1] - found + 1; count > 1; count -= count / 2)
        found += blocks[found + count / 2].start <= address ? count / 2 : 0;
    return address <= block_end(&blocks[found]) ? found : NO_BLOCK;
}

uint32_t blocks_find(const struct block_table *table, uint64_t address)
{
    const uint32_t *bucket = blocks_bucket(table, address);
    return bucket ? blocks_find_in(table, bucket, address) : NO_BLOCK;
}

uint32_t blocks_find_start(const struct block_table *table, uint64_t address)
{
    uint32_t block = blocks_find(table, address);
    return block != NO_BLOCK && table->list.items[block].start == address ? block : NO_BLOCK;
}

uint32_t blocks_count_below(const struct block_table *table, uint64_t address)
{
    return address ? (uint32_t)ARRAY_COUNT_UP_TO(&table->list, start, address - 1) : 0;
}
