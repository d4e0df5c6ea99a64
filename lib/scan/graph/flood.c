#include "scan/graph/flood.h"

void flood_deinit(struct flood *flood)
{
    visits_deinit(&flood->visits);
    ARRAY_FREE(&flood->stack_words);
}

void flood_from_block(struct flood *flood, uint32_t block)
{
    flood->graph->marks[block].state = flood->state & 7;
    ARRAY_PUSH(&flood->visits.pending, block);
    if (flood->measures) {
        const uint64_t size = look_of(flood->graph, block)->size;
        flood->blocks++;
        flood->bytes += size;
        flood->largest = MAX(flood->largest, size);
    }
}

void flood_along(struct flood *flood, const struct edge *edge)
{
    if (edge->kind >= EDGE_VOID ||
        (!is_plain_edge(edge) && flood->state != BLOCK_HELD && flood->state != BLOCK_GARBAGE))
        return;
    if (edge->kind == EDGE_TO_STACK)
        ARRAY_PUSH(&flood->stack_words, edge->target);
    else if (flood->graph->marks[edge->target].state == BLOCK_UNSEEN)
        flood_from_block(flood, edge->target);
    else if (is_plain_edge(edge) && flood->state == BLOCK_HELD)
        flood->graph->marks[edge->target].has_rivals = true;
}

static void flood_along_all(void *context, uint32_t block, struct edges edges)
{
    (void)block;
    struct flood *flood = context;
    for (; edges.next < edges.end; edges.next++) {
        FETCH_LATER_TARGET(edges, flood->graph->marks);
        flood_along(flood, edges.next);
    }
}

FLATTEN void flood_finish(struct flood *flood)
{
    const struct heap_graph *graph = flood->graph;
    visit_all(graph, &flood->visits,
              (struct visitor){flood_along_all, flood, graph->marks, sizeof *graph->marks});
}
