#include "scan/graph/pointers.h"

struct pointers pointers_of_block(const struct heap_graph *graph, uint32_t block)
{
    const struct scan_block *own = &graph->layout.blocks.list.items[block];
    return (struct pointers){.graph = graph, .at = own->start, .end = block_end(own)};
}

struct pointers pointers_of_root(const struct heap_graph *graph, const struct root *root)
{
    return (struct pointers){
        .graph = graph, .next = root->words, .stop = root->words + root->count, .at = root->start};
}

static bool refill(struct pointers *pointers)
{
    struct stretch stretch = {.end = pointers->at};
    if (!next_stretch(pointers->graph->image, pointers->end, &stretch))
        return false;
    pointers->at = stretch.start;
    pointers->next = stretch.words;
    pointers->stop = stretch.words + stretch_count(&stretch);
    return true;
}

bool pointers_next(struct pointers *pointers, struct pointer *pointer)
{
    const struct heap_graph *graph = pointers->graph;
    const struct block_table *table = &graph->layout.blocks;
    while (pointers->next != pointers->stop || refill(pointers)) {
        const uint64_t address = *pointers->next++ & graph->address_mask;
        pointers->at += WORD_SIZE;
        uint32_t target = blocks_may_hold(table, address) ? blocks_find(table, address) : NO_BLOCK;
        if (target != NO_BLOCK) {
            *pointer = (struct pointer){pointers->at - WORD_SIZE, address, target,
                                        is_weak_pointer(graph, target, address)};
            return true;
        }
    }
    return false;
}
