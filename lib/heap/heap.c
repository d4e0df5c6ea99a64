#include "heap/heap.h"

void heap_insert(struct heap *heap, const struct block *block)
{
    size_t slot = heap->slots.count;
    if (heap->first_vacant > 0) {
        slot = heap->first_vacant - 1;
        heap->first_vacant = heap->slots.items[slot].address;
        heap->slots.items[slot] = *block;
    } else {
        ARRAY_PUSH(&heap->slots, *block);
    }
    table_insert(&heap->table, hash_number(block->address), (uint32_t)slot);
}

struct block heap_remove(struct heap *heap, struct block *block)
{
    struct block removed = *block;
    uint32_t slot = (uint32_t)(block - heap->slots.items);
    table_remove(&heap->table, hash_number(block->address), slot);
    block->site = NO_STACK;
    block->address = heap->first_vacant;
    heap->first_vacant = slot + 1;
    return removed;
}

void heap_clear(struct heap *heap)
{
    ARRAY_FREE(&heap->slots);
    ARRAY_FREE(&heap->ranges);
    older_frees_deinit(&heap->older_frees);
    table_deinit(&heap->table);
    heap->first_vacant = 0;
}

void heap_shrink(struct heap *heap)
{
    __auto_type old = heap->slots;
    heap->slots = (__typeof__(old)){0};
    heap->first_vacant = 0;
    if (heap->table.count > 0)
        ARRAY_RESERVE(&heap->slots, heap->table.count);
    table_deinit(&heap->table);
    ARRAY_FOR_EACH(block, &old)
        if (block->site != NO_STACK)
            heap_insert(heap, block);
    ARRAY_FREE(&old);
}
