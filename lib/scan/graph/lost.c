/* Heads are easy: no other block points to them. What they do not lead to is cycles, and what hangs
 * off those.
 *
 * Tarjan's algorithm finds the sets of blocks that all lead to each other. A set that nothing leads
 * to must be one where a descent began, and none that began earlier leads to it. So taking those
 * beginnings backwards gives each cycle before anything that hangs off it. */
#include "scan/graph/lost.h"

#include "scan/graph/flood.h"

#define IS_DONE (UINT32_C(1) << 31)

struct step {
    uint32_t block, edge; /* the next to look at */
};

struct sets {
    const struct heap_graph *graph;
    /* For each block: 0 until it is seen; then the lowest height on the stack that it leads to; and
     * at last IS_DONE with the first block of its set. */
    uint32_t *low;
    ARRAY(uint32_t) stack;
    ARRAY(struct step) path; /* a lost list can be millions deep */
};

static bool is_unseen(const struct heap_graph *graph, uint32_t block)
{
    return graph->marks[block].state == BLOCK_UNSEEN;
}

static void enter(struct sets *sets, uint32_t block)
{
    ARRAY_PUSH(&sets->stack, block);
    sets->low[block] = (uint32_t)sets->stack.count;
    ARRAY_PUSH(&sets->path, (struct step){block, sets->graph->of_blocks.starts[block]});
}

static void leave(struct sets *sets)
{
    const uint32_t block = sets->path.items[--sets->path.count].block;
    const uint32_t low = sets->low[block];
    if (sets->stack.items[low - 1] == block)
        while (sets->stack.count >= low)
            sets->low[sets->stack.items[--sets->stack.count]] = IS_DONE | block;
    else
        sets->low[ARRAY_LAST(&sets->path)->block] =
            MIN(sets->low[ARRAY_LAST(&sets->path)->block], low);
}

static void descend(struct sets *sets, uint32_t first)
{
    const struct edge_list *list = &sets->graph->of_blocks;
    for (enter(sets, first); sets->path.count > 0;) {
        struct step *step = ARRAY_LAST(&sets->path);
        if (step->edge == list->starts[step->block + 1]) {
            leave(sets);
            continue;
        }
        const struct edge *edge = &list->edges.items[step->edge++];
        if (!is_plain_edge(edge) || !is_unseen(sets->graph, edge->target))
            continue;
        if (sets->low[edge->target] == 0)
            enter(sets, edge->target);
        else
            sets->low[step->block] = MIN(sets->low[step->block], sets->low[edge->target]);
    }
}

static void add_structure(struct flood *flood, uint32_t first, structure_array *structures)
{
    flood->bytes = flood->largest = 0;
    flood_from_block(flood, first);
    flood_finish(flood);
    flood->graph->marks[first].state = BLOCK_LOST_HEAD;
    if (structures)
        ARRAY_PUSH(structures, (struct structure){first, look_of(flood->graph, first)->size,
                                                  flood->bytes, flood->largest});
}

void mark_pointed_to(struct heap_graph *graph)
{
    for (uint32_t i = 0; i < graph->count; i++)
        graph->marks[i].is_pointed_to = false;
    for (uint32_t i = 0; i < graph->count; i++) {
        if (!is_unseen(graph, i))
            continue;
        struct edges edges = edges_of(&graph->of_blocks, i);
        for (const struct edge *edge; (edge = edges_next(&edges));)
            graph->marks[edge->target].is_pointed_to |= is_plain_edge(edge);
    }
}

static void add_heads(struct flood *flood, structure_array *structures)
{
    struct heap_graph *graph = flood->graph;
    mark_pointed_to(graph);
    for (uint32_t i = 0; i < graph->count; i++)
        if (is_unseen(graph, i) && !graph->marks[i].is_pointed_to)
            add_structure(flood, i, structures);
}

static void add_cycles(struct flood *flood, structure_array *structures)
{
    struct heap_graph *graph = flood->graph;
    AUTO_FREE uint32_t *low = must_alloc(graph->count, sizeof *low);
    AUTO_FREE ARRAY(uint32_t) beginnings = {0};
    struct sets sets = {graph, .low = low};
    for (uint32_t i = 0; i < graph->count; i++)
        if (is_unseen(graph, i) && low[i] == 0)
            descend(&sets, *ARRAY_PUSH(&beginnings, i));
    ARRAY_FREE(&sets.stack);
    ARRAY_FREE(&sets.path);
    for (size_t i = beginnings.count; i-- > 0;) {
        if (is_unseen(graph, beginnings.items[i])) {
            add_structure(flood, beginnings.items[i], structures);
            graph->marks[beginnings.items[i]].state = BLOCK_LOST_CYCLE;
        }
    }
    for (uint32_t i = 0; i < graph->count && beginnings.count > 0; i++)
        if (low[i] != 0 && graph->marks[low[i] & ~IS_DONE].state == BLOCK_LOST_CYCLE)
            graph->marks[i].state = BLOCK_LOST_CYCLE;
}

void mark_lost(struct heap_graph *graph, structure_array *structures)
{
    CLEANUP(flood_deinit) struct flood flood = {graph, BLOCK_LOST_BELOW, .measures = structures};
    add_heads(&flood, structures);
    add_cycles(&flood, structures);
}

void unmark_lost(struct heap_graph *graph)
{
    for (uint32_t i = 0; i < graph->count; i++)
        if (block_is_lost(graph, i))
            graph->marks[i].state = BLOCK_UNSEEN;
}
