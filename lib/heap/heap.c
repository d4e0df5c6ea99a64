#include "heap/heap.h"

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
