/* The plain pointers in a block or a root: aligned words that, less any tag, lead into a block.
 *
 *     struct pointers pointers = pointers_of_block(graph, block);
 *     for (struct pointer pointer; pointers_next(&pointers, &pointer);) */
#pragma once

#include "scan/graph/graph.h"
#include "scan/heap/reader.h"

struct pointer {
    uint64_t at;      /* where it is kept; for registers and the kernel, 8 times its index */
    uint64_t address; /* what it points to, without a tag */
    uint32_t target;  /* the block there */
    bool is_weak;     /* see below */
};

struct pointers {
    const struct heap_graph *graph;
    const uint64_t *next, *stop; /* the words at hand */
    uint64_t at, end;            /* the address of `next`, and of the end of all words */
};

struct pointers pointers_of_block(const struct heap_graph *graph, uint32_t block);
struct pointers pointers_of_root(const struct heap_graph *graph, const struct root *root);
bool pointers_next(struct pointers *pointers, struct pointer *pointer);

/* A weak pointer keeps a block from being lost, but more likely means something else: it is just
 * past the end, or at the last word, where glibc's own stale pointers to the next chunk aim. */
static inline bool is_weak_pointer(const struct heap_graph *graph, uint32_t target,
                                   uint64_t address)
{
    const struct scan_block *block = &graph->layout.blocks.list.items[target];
    return address != block->start &&
           (address == block_end(block) ||
            (address == block_end(block) - WORD_SIZE && graph->layout.allocator));
}
