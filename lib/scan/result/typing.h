/* Spreads types over a graph, from the variables and the classes down. */
#pragma once

#include "scan/names/block_types.h"
#include "scan/names/holders.h"

/* `ids` has each block's type by its contents, and gets the final ones. */
void spread_types(const struct heap_graph *graph, struct block_types *types,
                  struct holders *holders, uint32_t *ids);

/* The graph's order jumps about in memory. Call this at each position in it. */
static inline void prefetch_in_order(const struct heap_graph *graph, const uint32_t *ids,
                                     size_t position)
{
    enum {
        DISTANCE = 16
    };
    if (position + DISTANCE < graph->layout.blocks.list.count) {
        uint32_t block = graph->order[position + DISTANCE];
        __builtin_prefetch(&graph->layout.blocks.list.items[block]);
        __builtin_prefetch(&graph->links[block]);
        __builtin_prefetch(&ids[block]);
    }
}
