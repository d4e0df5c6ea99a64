#include "heap/ranges.h"

static uint64_t end_of(const struct ledger *ledger, uint64_t start, uint64_t length)
{
    uint64_t within_page = ledger->page_size - 1;
    return saturating_add(start, saturating_add(length, within_page) & ~within_page);
}

/* How many ranges start at or above the address: the index of the first that starts below it. */
static size_t count_from(const struct heap *heap, uint64_t address)
{
    return ARRAY_COUNT_UP_TO(&heap->ranges, inverted_start, ~address);
}

static void insert_key(struct heap *heap, uint64_t start)
{
    size_t index = count_from(heap, start);
    ARRAY_SPLICE(&heap->ranges, index, 0, 1);
    heap->ranges.items[index].inverted_start = ~start;
}

static unsigned keep_piece(struct heap *heap, struct block piece, uint64_t start, uint64_t end)
{
    if (start >= end)
        return 0;
    piece.address = start;
    piece.size = end - start;
    heap_insert(heap, &piece);
    insert_key(heap, start);
    return 1;
}

static void cut_out(struct ledger *ledger, struct heap *heap, struct block *found, uint64_t start,
                    uint64_t end, nanoseconds time)
{
    struct block block = heap_remove(heap, found);
    uint64_t block_end = block.address + block.size;
    ARRAY_SPLICE(&heap->ranges, count_from(heap, block.address) - 1, 1, 0);

    unsigned pieces =
        keep_piece(heap, block, block.address, start) + keep_piece(heap, block, end, block_end);
    if (pieces == 0)
        ledger_book_free(ledger, heap, &block, time);
    else
        ledger_book_trim(ledger, heap, &block, MAX(start, block.address), MIN(end, block_end),
                         time);
}

bool ranges_unmap(struct ledger *ledger, struct heap *heap, uint64_t start, uint64_t length,
                  uint64_t position, nanoseconds time)
{
    uint64_t end = end_of(ledger, start, length);
    bool found_any = false;
    for (uint64_t below = end; below > start && count_from(heap, below) < heap->ranges.count;) {
        below = ~heap->ranges.items[count_from(heap, below)].inverted_start;
        struct block *block = heap_find(heap, below);
        if (block->address + block->size <= start)
            break;
        found_any = true;
        if (block->position <= position)
            cut_out(ledger, heap, block, start, end, time);
    }
    return found_any;
}

void ranges_map(struct ledger *ledger, struct heap *heap, struct block block)
{
    block.size = end_of(ledger, block.address, block.size) - block.address;
    if (block.size == 0)
        return;
    ranges_unmap(ledger, heap, block.address, block.size, UINT64_MAX, block.time);
    ledger_allocate(ledger, heap, block);
    insert_key(heap, block.address);
}
