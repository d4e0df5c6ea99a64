#include "scan/objects/stale.h"

/* An extension's own members may be borrowed. */
static bool is_counted(const struct objects *objects, const struct object_shape *source,
                       uint64_t word, uint32_t target)
{
    if (source->counts_all || (source->is_object && word == source->start + 1) ||
        (word < source->members.count && source->members.items[word]))
        return true;
    const struct object_shape *shape = shape_of_block(objects, target);
    return shape && shape->is_part && !source->has_stale_words;
}

static bool is_runtimes(const struct object_shape *shape)
{
    return shape && (shape->is_object || shape->is_part);
}

/* For each block, up to MOST_NOTED. */
static uint8_t *count_references(const struct heap_graph *graph)
{
    uint8_t *counts = must_alloc(graph->count, sizeof *counts);
    for (uint32_t i = 0; i < graph->count; i++) {
        const struct object_shape *shape = shape_of_block(&graph->objects, i);
        struct edges edges = edges_of(&graph->of_blocks, i);
        for (const struct edge *edge; is_runtimes(shape) && (edge = edges_next(&edges));)
            if (edge->kind == EDGE_EXACT && counts[edge->target] < MOST_NOTED &&
                is_counted(&graph->objects, shape, edge_word(&edges), edge->target))
                counts[edge->target]++;
    }
    return counts;
}

static void void_edges_of(const struct objects *objects, struct edge_list *list, uint32_t node,
                          const uint8_t *counts)
{
    for (uint32_t i = list->starts[node]; i < list->starts[node + 1]; i++) {
        struct edge *edge = &list->edges.items[i];
        const struct object_shape *shape =
            edge->kind < EDGE_TO_STACK ? shape_of_block(objects, edge->target) : NULL;
        if (!is_runtimes(shape))
            continue;
        const unsigned count = shape->is_object ? objects->notes[edge->target].count : 1;
        if (count < MOST_NOTED && counts[edge->target] >= count)
            edge->kind = EDGE_VOID;
    }
}

void void_stale_edges(struct heap_graph *graph)
{
    const struct objects *objects = &graph->objects;
    if (!objects->runtime)
        return;
    AUTO_FREE uint8_t *counts = count_references(graph);
    for (uint32_t i = 0; i < graph->count; i++)
        if (!is_runtimes(shape_of_block(objects, i)))
            void_edges_of(objects, &graph->of_blocks, i, counts);
    for (uint32_t i = 0; i < graph->roots.count; i++)
        if (!graph->roots.items[i].place)
            void_edges_of(objects, &graph->of_roots, i, counts);
}
