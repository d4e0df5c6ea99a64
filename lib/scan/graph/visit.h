/* Goes through the edges of blocks in any order, as fast as the memory allows: many misses of the
 * cache go side by side. */
#pragma once

#include "scan/graph/graph.h"

#define VISIT_BATCH 64
#define VISIT_AHEAD 4 /* edges of each block, on average */

typedef ARRAY(uint32_t) block_list;

struct visitor {
    /* It may add to the pending blocks. */
    void (*visit)(void *context, const struct edge *edge);
    void *context;
    const void *table; /* that it looks the target up in */
    size_t entry_size;
};

static ALWAYS_INLINE void fetch_target(const struct edge_list *list, struct visitor visitor,
                                       const struct edge *edge)
{
    __builtin_prefetch((const char *)visitor.table + edge->target * visitor.entry_size);
    __builtin_prefetch(&list->starts[edge->target]);
}

/* Until none is pending. The visitor also gets the edges that lead to no block. */
static ALWAYS_INLINE void visit_pending(const struct edge_list *list, block_list *pending,
                                        struct visitor visitor)
{
    const size_t ahead = VISIT_BATCH * VISIT_AHEAD;
    struct edges batch[VISIT_BATCH];
    while (pending->count > 0) {
        const size_t count = MIN(pending->count, VISIT_BATCH);
        const uint32_t *blocks = &pending->items[pending->count -= count];
        for (size_t i = 0; i < count; i++) {
            batch[i] = edges_of(list, blocks[i]);
            __builtin_prefetch(batch[i].next);
        }
        for (size_t i = 0, fetched = 0; i < count; i++)
            for (const struct edge *edge = batch[i].next; edge < batch[i].end && fetched < ahead;
                 edge++, fetched++)
                fetch_target(list, visitor, edge);
        for (size_t i = 0; i < count; i++) {
            for (const struct edge *edge = batch[i].next; edge < batch[i].end; edge++) {
                if (batch[i].end - edge > VISIT_BATCH)
                    fetch_target(list, visitor, edge + VISIT_BATCH);
                visitor.visit(visitor.context, edge);
            }
        }
    }
}
