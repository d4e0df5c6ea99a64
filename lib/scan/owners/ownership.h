/* Tells, without any types, which pointers are how a program keeps its blocks.
 *
 * Edges are alike if they lead from one word of blocks of one size to blocks of one size. Such
 * edges are *owning* if, often enough, one is the only pointer to its block. The links of a list
 * are, and so are a table's to its entries. Stale pointers and references are not, since their
 * blocks have an owner too. */
#pragma once

#include "scan/graph/graph.h"

struct edge_count;

struct ownership {
    struct edge_count *counts;
};

/* Of the held blocks that several pointers lead to, it tags those `is_owned` that an owning edge
 * leads to, and `is_deep` if no root points to that edge's own block. */
void ownership_init(struct ownership *ownership, struct heap_graph *graph);
void ownership_deinit(struct ownership *ownership);

bool is_owning(const struct ownership *ownership, uint64_t size, uint64_t word,
               uint64_t target_size);

/* In a large block, which word it is tells little. */
static inline uint64_t telling_word(uint64_t size, uint64_t word)
{
    return size <= KIB ? word : 0;
}
