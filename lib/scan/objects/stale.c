#include "scan/objects/stale.h"

static bool is_runtimes(const struct object_shape *shape)
{
    return shape && (shape->is_object || shape->is_part);
}

/* For the edge that was last given. An extension's own members may be borrowed, or plain numbers.
 */
static bool is_counted(const struct objects *objects, const struct object_shape *source,
                       const struct edges *edges)
{
    const struct edge *edge = edges->next - 1;
    const uint64_t word = edge_word(edges);
    if (!is_runtimes(source) || edge->kind != EDGE_EXACT)
        return false;
    if (source->counts_all || (source->is_object && word == source->start + 1) ||
        (word < source->members.count && source->members.items[word]))
        return true;
    const struct object_shape *shape = shape_of_block(objects, edge->target);
    return shape && shape->is_part && !source->has_stale_words;
}

/* For each block, up to MOST_NOTED. */
static uint8_t *count_references(const struct heap_graph *graph)
{
    uint8_t *counts = must_alloc(graph->count, sizeof *counts);
    for (uint32_t i = 0; i < graph->count; i++) {
        const struct object_shape *shape = shape_of_block(&graph->objects, i);
        struct edges edges = edges_of(&graph->of_blocks, i);
        for (const struct edge *edge; is_runtimes(shape) && (edge = edges_next(&edges));)
            if (is_counted(&graph->objects, shape, &edges) && counts[edge->target] < MOST_NOTED)
                counts[edge->target]++;
    }
    return counts;
}

static bool is_explained(const struct objects *objects, uint32_t block, const uint8_t *counts)
{
    const struct object_shape *shape = shape_of_block(objects, block);
    if (!is_runtimes(shape))
        return false;
    const unsigned count = shape->is_object ? objects->notes[block].count : 1;
    return count < MOST_NOTED && counts[block] >= count;
}

static void void_edges_of(const struct objects *objects, struct edge_list *list, uint32_t node,
                          const struct object_shape *source, const uint8_t *counts)
{
    struct edges edges = edges_of(list, node);
    for (const struct edge *edge; (edge = edges_next(&edges));)
        if (!is_counted(objects, source, &edges) && is_explained(objects, edge->target, counts))
            list->edges.items[edge - list->edges.items].kind = EDGE_VOID;
}

void void_stale_edges(struct heap_graph *graph)
{
    const struct objects *objects = &graph->objects;
    if (!objects->runtime)
        return;
    AUTO_FREE uint8_t *counts = count_references(graph);
    for (uint32_t i = 0; i < graph->count; i++)
        void_edges_of(objects, &graph->of_blocks, i, shape_of_block(objects, i), counts);
    for (uint32_t i = 0; i < graph->roots.count; i++)
        if (!graph->roots.items[i].place)
            void_edges_of(objects, &graph->of_roots, i, NULL, counts);
}
