#include "scan/graph/flood.h"

#define BATCH 64 /* of blocks, whose misses of the cache go side by side */
#define FEW_EDGES 4

void flood_deinit(struct flood *flood)
{
    ARRAY_FREE(&flood->pending);
    ARRAY_FREE(&flood->stack_words);
}

void flood_from_block(struct flood *flood, uint32_t block)
{
    flood->graph->marks[block].state = flood->state & 7;
    ARRAY_PUSH(&flood->pending, block);
    if (flood->measures) {
        const uint64_t size = look_of(flood->graph, block)->size;
        flood->blocks++;
        flood->bytes += size;
        flood->largest = MAX(flood->largest, size);
    }
}

void flood_along(struct flood *flood, const struct edge *edge)
{
    if (edge->kind == EDGE_FAR || (!is_plain_edge(edge) && flood->state != BLOCK_HELD))
        return;
    if (edge->kind == EDGE_TO_STACK)
        ARRAY_PUSH(&flood->stack_words, edge->target);
    else if (flood->graph->marks[edge->target].state == BLOCK_UNSEEN)
        flood_from_block(flood, edge->target);
    else if (is_plain_edge(edge) && flood->state == BLOCK_HELD)
        flood->graph->marks[edge->target].has_rivals = true;
}

FLATTEN void flood_finish(struct flood *flood)
{
    const struct edge_list *list = &flood->graph->of_blocks;
    const struct edge *edges[BATCH * FEW_EDGES];
    struct edges batch[BATCH];
    while (flood->pending.count > 0) {
        const size_t count = MIN(flood->pending.count, BATCH);
        const uint32_t *blocks = &flood->pending.items[flood->pending.count -= count];
        for (size_t i = 0; i < count; i++) {
            batch[i] = edges_of(list, blocks[i]);
            __builtin_prefetch(batch[i].next);
        }
        size_t fetched = 0;
        for (size_t i = 0; i < count; i++) {
            for (; batch[i].next < batch[i].end && fetched < COUNT_OF(edges); batch[i].next++) {
                edges[fetched++] = batch[i].next;
                __builtin_prefetch(&flood->graph->marks[batch[i].next->target]);
                __builtin_prefetch(&list->starts[batch[i].next->target]);
            }
        }
        for (size_t i = 0; i < fetched; i++)
            flood_along(flood, edges[i]);
        for (size_t i = 0; i < count && fetched == COUNT_OF(edges); i++)
            for (const struct edge *edge = batch[i].next; edge < batch[i].end; edge++)
                flood_along(flood, edge);
    }
}
