/* Goes through the edges of many blocks as fast as the memory allows: in the order of their
 * addresses, and with many misses of the cache side by side. */
#pragma once

#include "scan/graph/graph.h"

#define CACHE_LINE 64
#define VISIT_BATCH ((size_t)32)
#define VISIT_FEW 8    /* edges of each block, whose targets are fetched with the batch */
#define VISIT_AHEAD 32 /* edges, in a block that has more */

typedef ARRAY(uint32_t) block_list;

struct visitor {
    /* For each block that has edges. It may add to the blocks that are found. */
    void (*visit)(void *context, uint32_t block, struct edges edges);
    void *context;
    const void *table; /* that it looks the targets up in */
    size_t entry_size;
};

/* Moves the blocks that were found to `at_hand`, in place of those that are there. */
void take_up_blocks(const struct heap_graph *graph, block_list *found, block_list *at_hand);

static ALWAYS_INLINE void fetch_entry(struct visitor visitor, uint32_t block)
{
    __builtin_prefetch((const char *)visitor.table + block * visitor.entry_size);
}

/* In a list there is nothing else to do side by side. So the place of the next block's edges is
 * guessed, and they are fetched together with the start that would tell it. */
static ALWAYS_INLINE void fetch_edges_early(const struct edge_list *list, uint32_t block)
{
    const uint32_t *group = &list->group_starts[block / NODES_FOR_GROUP];
    const uint64_t before =
        (uint64_t)(group[1] - group[0]) * (block % NODES_FOR_GROUP) / NODES_FOR_GROUP;
    const char *guess = (const char *)&list->edges.items[group[0] + before];
    __builtin_prefetch(&list->starts[block]);
    __builtin_prefetch(guess - CACHE_LINE / 2);
    __builtin_prefetch(guess + CACHE_LINE / 2);
}

static ALWAYS_INLINE void fetch_targets(const struct edge_list *list, uint32_t block, bool is_alone,
                                        struct visitor visitor)
{
    const struct edges edges = edges_of(list, block);
    for (const struct edge *edge = edges.next; edge < MIN(edges.end, edges.next + VISIT_FEW);
         edge++) {
        fetch_entry(visitor, edge->target);
        if (is_alone && edge->kind < EDGE_TO_STACK)
            fetch_edges_early(list, edge->target);
    }
}

/* A batch that begins before the first block is empty. */
/* NOLINTBEGIN(bugprone-macro-parentheses): `i` is a name being declared. */
#define FOR_BATCH(i, blocks, first) \
    for (size_t i = (first); i < MIN((blocks)->count, (first) + VISIT_BATCH); i++)
/* NOLINTEND(bugprone-macro-parentheses) */

/* Four batches are under way, each one miss of the cache behind the other. */
static ALWAYS_INLINE void visit_blocks(const struct edge_list *list, const block_list *given,
                                       struct visitor visitor)
{
    const block_list blocks = *given;
    const uint32_t *starts = list->starts;
    for (size_t first = 0; first < blocks.count + 3 * VISIT_BATCH; first += VISIT_BATCH) {
        FOR_BATCH(i, &blocks, first)
            __builtin_prefetch(&starts[blocks.items[i]]);
        FOR_BATCH(i, &blocks, first - VISIT_BATCH) {
            if (starts[blocks.items[i]] < starts[blocks.items[i] + 1]) {
                __builtin_prefetch(&list->edges.items[starts[blocks.items[i]]]);
                fetch_entry(visitor, blocks.items[i]);
            }
        }
        FOR_BATCH(i, &blocks, first - 2 * VISIT_BATCH)
            fetch_targets(list, blocks.items[i], blocks.count < VISIT_FEW, visitor);
        FOR_BATCH(i, &blocks, first - 3 * VISIT_BATCH)
            if (starts[blocks.items[i]] < starts[blocks.items[i] + 1])
                visitor.visit(visitor.context, blocks.items[i], edges_of(list, blocks.items[i]));
    }
}

/* The blocks that are still to be visited, to which the visitor adds. */
struct visits {
    block_list pending, at_hand;
};

void visits_deinit(struct visits *visits);

static ALWAYS_INLINE void visit_all(const struct heap_graph *graph, struct visits *visits,
                                    struct visitor visitor)
{
    while (visits->pending.count > 0) {
        take_up_blocks(graph, &visits->pending, &visits->at_hand);
        visit_blocks(&graph->of_blocks, &visits->at_hand, visitor);
    }
}

/* For a visitor, at each edge. */
#define FETCH_LATER_TARGET(edges, table)                                    \
    do {                                                                    \
        if ((edges).end - (edges).next > VISIT_AHEAD)                       \
            __builtin_prefetch(&(table)[(edges).next[VISIT_AHEAD].target]); \
    } while (0)
