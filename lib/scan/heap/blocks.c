#include "scan/heap/blocks.h"

#include "base/io/room.h"

#define MAX_GAP_IN_RUN MIB
#define BLOCKS_FOR_BUCKET 3 /* at least */
#define FEW_BLOCKS 16384
#define WALK_BYTES_PER_BLOCK 12 /* the table, and a walker's marks */
#define ROOM_FOR_RESULT (4 * MIB)

void size_counts_add(struct size_counts *counts, uint64_t size)
{
    ++*ARRAY_AT_GROWING(&counts->counts, number_set_intern(&counts->sizes, size));
    counts->blocks++;
    counts->bytes += size;
}

bool blocks_may_grow(struct block_table *table)
{
    const uint64_t count = table->list.count;
    if (count < FEW_BLOCKS) {
        table->affordable = FEW_BLOCKS;
    } else if (table->unlisted.blocks == 0) {
        const uint64_t room = memory_room() + count * sizeof *table->list.items;
        const uint64_t most = (room - MIN(room, ROOM_FOR_RESULT)) / WALK_BYTES_PER_BLOCK;
        table->affordable = most < count + FEW_BLOCKS ? count : MIN(most, MAX_BLOCKS);
    }
    return count < table->affordable;
}

static int compare_entries(const void *left, const void *right)
{
    return COMPARE(((const struct block_entry *)left)->bits,
                   ((const struct block_entry *)right)->bits);
}

static int compare_blocks(const void *left, const void *right)
{
    const struct scan_block *a = left;
    const struct scan_block *b = right;
    return COMPARE(a->start, b->start) ?: COMPARE(a->size, b->size);
}

static uint64_t start_of(const struct block_table *table, size_t index)
{
    return table->list.items[index].bits >> ENTRY_SIZE_BITS;
}

static void make_disjoint(struct block_table *table)
{
    size_t kept = 0;
    for (uint32_t i = 0; i < table->list.count; i++) {
        const struct scan_block block = block_at(table, i);
        const uint64_t next = i + 1 < table->list.count ? start_of(table, i + 1) : UINT64_MAX;
        const uint64_t size = MIN(block.size, next - block.start);
        if (size >= LARGE_BLOCK)
            table->large.items[ARRAY_COUNT_UP_TO(&table->large, start, block.start) - 1].size =
                size;
        if (block.start < next)
            table->list.items[kept++].bits =
                block.start << ENTRY_SIZE_BITS | MIN(size, LARGE_BLOCK);
    }
    table->list.count = kept;
}

/* The run is the blocks from `first` to `last`. */
static void add_run(struct block_table *table, uint32_t first, uint32_t last)
{
    struct block_run run = {start_of(table, first), block_end(block_at(table, last)), 0,
                            table->buckets.count};
    while ((run.end - run.start) >> run.shift > (last - first) / BLOCKS_FOR_BUCKET + 1)
        run.shift++;
    ARRAY_PUSH(&table->runs, run);

    size_t count = ((run.end - run.start) >> run.shift) + 1;
    ARRAY_RESERVE(&table->buckets, table->buckets.count + count + 1);
    uint32_t block = first;
    for (size_t i = 0; i < count; i++) {
        while (block < last && start_of(table, block + 1) <= run.start + (i << run.shift))
            block++;
        table->buckets.items[table->buckets.count++] = block;
    }
    table->buckets.items[table->buckets.count++] = last;
}

/* False if the blocks are not in order, or not disjoint. */
static bool add_runs(struct block_table *table)
{
    const uint32_t count = (uint32_t)table->list.count;
    table->runs.count = table->buckets.count = 0;
    for (uint32_t first = 0, i = 0; i < count; i++) {
        const struct scan_block block = block_at(table, i);
        const uint64_t next = i + 1 < count ? start_of(table, i + 1) : UINT64_MAX;
        if (next < block.start + MAX(block.size, 1))
            return false;
        if (next - block_end(block) > MAX_GAP_IN_RUN) {
            add_run(table, first, i);
            first = i + 1;
        }
    }
    return true;
}

void blocks_index(struct block_table *table)
{
    ARRAY_SORT(&table->large, compare_blocks);
    if (!add_runs(table)) {
        ARRAY_SORT(&table->list, compare_entries);
        make_disjoint(table);
        add_runs(table);
    }
    const uint32_t count = (uint32_t)table->list.count;
    table->lowest = count ? start_of(table, 0) : 0;
    table->highest = count ? block_end(block_at(table, count - 1)) : 0;
}

static void add_unlisted(struct size_counts *counts, const struct size_counts *more)
{
    for (size_t i = 0; i < more->counts.count; i++)
        *ARRAY_AT_GROWING(&counts->counts,
                          number_set_intern(&counts->sizes, more->sizes.numbers.items[i])) +=
            more->counts.items[i];
    counts->blocks += more->blocks;
    counts->bytes += more->bytes;
}

/* The larger takes in the smaller, from the end. */
void blocks_join(struct block_table *table, struct block_table *other)
{
    if (table->list.count < other->list.count) {
        const struct block_table larger = *other;
        *other = *table;
        *table = larger;
    }
    size_t own = table->list.count;
    size_t added = MIN(other->list.count, MAX_BLOCKS - own);
    add_unlisted(&table->unlisted, &other->unlisted);
    if (added > 0) {
        ARRAY_APPEND(&table->list, other->list.items, added);
        ARRAY_APPEND(&table->large, other->large.items, other->large.count);
        for (struct block_entry *list = table->list.items; added > 0;) {
            const bool is_own = own > 0 && list[own - 1].bits > other->list.items[added - 1].bits;
            const struct block_entry last = is_own ? list[--own] : other->list.items[--added];
            list[own + added] = last;
        }
        blocks_index(table);
    }
    blocks_deinit(other);
}

void blocks_deinit(struct block_table *table)
{
    ARRAY_FREE(&table->list);
    ARRAY_FREE(&table->large);
    ARRAY_FREE(&table->runs);
    ARRAY_FREE(&table->buckets);
    number_set_deinit(&table->unlisted.sizes);
    ARRAY_FREE(&table->unlisted.counts);
    *table = (struct block_table){0};
}

uint32_t blocks_find(const struct block_table *table, uint64_t address)
{
    const uint32_t *bucket = blocks_bucket(table, address);
    return bucket ? blocks_find_in(table, bucket, address) : NO_BLOCK;
}

uint32_t blocks_find_start(const struct block_table *table, uint64_t address)
{
    uint32_t block = blocks_find(table, address);
    return block != NO_BLOCK && start_of(table, block) == address ? block : NO_BLOCK;
}

uint32_t blocks_count_below(const struct block_table *table, uint64_t address)
{
    if (address == 0 || address >= HIGHEST_ADDRESS)
        return address ? (uint32_t)table->list.count : 0;
    return (uint32_t)ARRAY_COUNT_UP_TO(&table->list, bits, (address << ENTRY_SIZE_BITS) - 1);
}
