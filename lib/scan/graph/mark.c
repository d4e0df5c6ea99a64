#include "scan/graph/mark.h"

#include "scan/graph/flood.h"

/* From the words before `end`, as far as they are alive. */
static void flood_from_root(struct flood *flood, uint32_t index, uint64_t end)
{
    const uint64_t first = flood->graph->roots.items[index].dead_words;
    struct edges edges = edges_of(&flood->graph->of_roots, index);
    for (const struct edge *edge; first < end && (edge = edges_next_of_any_kind(&edges));) {
        if (edge_word(&edges) < first || edge_word(&edges) >= end)
            continue;
        flood_along(flood, edge);
        if (is_plain_edge(edge))
            flood->graph->marks[edge->target].is_rooted = true;
    }
}

/* The frames from there up are only suspended, as under a coroutine on a local array. */
static void revive_stack(struct flood *flood, uint32_t word)
{
    struct heap_graph *graph = flood->graph;
    const struct dead_stack *end = graph->dead_stacks.items + graph->dead_stacks.count;
    const struct dead_stack *found =
        &graph->dead_stacks.items[ARRAY_COUNT_UP_TO(&graph->dead_stacks, first_word, word) - 1];
    const uint32_t thread = graph->roots.items[found->root].thread;
    const uint64_t pointer = found->start + (word - found->first_word) * WORD_SIZE;
    const uint64_t lowest = pointer - MIN(pointer, graph->image->arch->thread_state.red_zone);
    found -= found > graph->dead_stacks.items && found[-1].end > lowest &&
             graph->roots.items[found[-1].root].thread == thread;
    for (; found < end && graph->roots.items[found->root].thread == thread; found++) {
        struct root *root = &graph->roots.items[found->root];
        const uint64_t before = root->dead_words;
        root->dead_words = MIN(before, (lowest - MIN(lowest, root->start)) / WORD_SIZE);
        if (before < root->count && root->dead_words == before)
            return;
        flood_from_root(flood, found->root, before);
    }
}

void mark_held(struct heap_graph *graph)
{
    CLEANUP(flood_deinit) struct flood flood = {graph, .state = BLOCK_HELD};
    for (uint32_t i = 0; i < graph->roots.count; i++) {
        flood_from_root(&flood, i, UINT64_MAX);
        flood_finish(&flood);
    }
    while (flood.stack_words.count > 0) {
        revive_stack(&flood, flood.stack_words.items[--flood.stack_words.count]);
        flood_finish(&flood);
    }
}
