/* The blocks that one process holds, by address. It keeps no accounts: see ledger.h. */
#pragma once

#include "heap/older_frees.h"

struct block {
    uint64_t address, size;
    nanoseconds time;  /* of the allocation's return */
    uint64_t position; /* of that event in the trace */
    stack_id site;     /* the id of its stack; NO_STACK in a vacant slot */
    int32_t tid;
};

struct range_key {
    uint64_t inverted_start; /* mappings are handed out downwards, and appending is cheapest */
};

struct heap {
    int32_t pid;
    uint32_t users; /* the threads that point to it */
    size_t index;   /* among its ledger's */
    ARRAY(struct block) slots;
    uint64_t first_vacant; /* one more than its index, or 0; vacant slots link through `address` */
    struct table table;
    ARRAY(struct range_key) ranges; /* the order of the blocks, kept only by ranges.c */
    older_frees older_frees;        /* kept by the ledger, as is the next */
    bool is_ended_child;
    bool is_superseded; /* a later process has its pid */
};

/* Valid until the next insertion. */
static inline struct block *heap_find(const struct heap *heap, uint64_t address)
{
    uint32_t hash = hash_number(address);
    TABLE_FOR_EACH_MATCH(slot, &heap->table, hash)
        if (heap->slots.items[slot].address == address)
            return &heap->slots.items[slot];
    return NULL;
}

/* The address must not be held already. */
static inline void heap_insert(struct heap *heap, const struct block *block)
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

/* `block` is what heap_find returned. */
static inline struct block heap_remove(struct heap *heap, struct block *block)
{
    struct block removed = *block;
    uint32_t slot = (uint32_t)(block - heap->slots.items);
    table_remove(&heap->table, hash_number(block->address), slot);
    block->site = NO_STACK;
    block->address = heap->first_vacant;
    heap->first_vacant = slot + 1;
    return removed;
}

/* Finds and removes; false if the address is not held. */
static inline bool heap_take(struct heap *heap, uint64_t address, struct block *taken)
{
    struct block *found = heap_find(heap, address);
    if (found)
        *taken = heap_remove(heap, found);
    return found;
}

void heap_clear(struct heap *heap);
/* Gives back the room of the blocks that are gone. */
void heap_shrink(struct heap *heap);

/* Visits the blocks that are not hidden, in no order. */
#define HEAP_FOR_EACH_BLOCK(block, heap)  \
    ARRAY_FOR_EACH(block, &(heap)->slots) \
        if ((block)->site < SITE_HIDDEN)
