/* The plain pointers in a block or a root: aligned words that, less any tag, lead into a block.
 *
 *     struct pointers pointers = pointers_of_block(graph, block);
 *     for (struct pointer pointer; pointers_next(&pointers, &pointer);) */
#pragma once

#include "scan/graph/graph.h"

struct pointer {
    uint64_t at;      /* where it is kept; for registers and the kernel, 8 times its index */
    uint64_t address; /* what it points to, without a tag */
    uint32_t target;  /* the block there */
};

struct pointers {
    const struct heap_graph *graph;
    const uint64_t *next, *stop; /* the words at hand */
    uint64_t at, end;            /* the address of `next`, and of the end of all words */
};

struct pointers pointers_of_block(const struct heap_graph *graph, uint32_t block);
struct pointers pointers_of_root(const struct heap_graph *graph, const struct root *root);
bool pointers_next(struct pointers *pointers, struct pointer *pointer);
