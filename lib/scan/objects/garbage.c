#include "scan/objects/garbage.h"

#include "scan/graph/flood.h"
#include "scan/graph/lost.h"

/* From lost blocks, up to MOST_NOTED. */
static uint8_t *count_pointers(const struct heap_graph *graph)
{
    uint8_t *counts = must_alloc(graph->count, sizeof *counts);
    for (uint32_t i = 0; i < graph->count; i++) {
        struct edges edges = edges_of(&graph->of_blocks, i);
        for (const struct edge *edge; block_is_lost(graph, i) && (edge = edges_next(&edges));)
            if (counts[edge->target] < MOST_NOTED)
                counts[edge->target]++;
    }
    return counts;
}

static void flood_from_all(struct heap_graph *graph, const block_list *blocks,
                           enum block_state state)
{
    CLEANUP(flood_deinit) struct flood flood = {graph, .state = state};
    ARRAY_FOR_EACH(block, blocks)
        if (graph->marks[*block].state == BLOCK_UNSEEN)
            flood_from_block(&flood, *block);
    flood_finish(&flood);
}

void mark_garbage(struct heap_graph *graph)
{
    const struct objects *objects = &graph->objects;
    if (!objects->runtime)
        return;
    mark_lost(graph, NULL);
    AUTO_FREE uint8_t *pointers = count_pointers(graph);
    AUTO_FREE block_list leaked = {0};
    AUTO_FREE block_list cycles = {0};
    for (uint32_t i = 0; i < graph->count; i++) {
        if (!block_is_lost(graph, i))
            continue;
        const struct object_shape *shape = shape_of_block(objects, i);
        const bool is_object = shape && shape->is_object;
        const bool is_in_cycle = is_object && graph->marks[i].state == BLOCK_LOST_CYCLE;
        if (pointers[i] < (is_object ? objects->notes[i].count : 1) ||
            (is_in_cycle && !shape->is_collected))
            ARRAY_PUSH(&leaked, i);
        else if (is_in_cycle)
            ARRAY_PUSH(&cycles, i);
    }
    unmark_lost(graph);
    if (objects->collects) {
        flood_from_all(graph, &leaked, BLOCK_LOST_BELOW);
        flood_from_all(graph, &cycles, BLOCK_GARBAGE);
        unmark_lost(graph);
    } else if (cycles.count > 0) {
        warnings_add(&graph->layout.warnings,
                     "%s's collector is off, so the cycles that nothing refers to count as lost",
                     objects->runtime);
    }
}
