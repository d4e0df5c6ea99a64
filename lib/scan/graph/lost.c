/* Tarjan's search finds the sets of blocks that all lead to each other. A set that nothing leads to
 * must be one where the search began, and none that began earlier leads to it. So taking those
 * beginnings backwards gives each head or cycle before anything that hangs off it.
 *
 * A lost list can be millions deep, so the search keeps its path in the links, and its stack in the
 * part of `order` that is still empty. */
#include "scan/graph/lost.h"

#include "scan/graph/pointers.h"

#define IS_DONE (UINT32_C(1) << 31)

struct search {
    struct heap_graph *graph;
    struct scan_block *blocks;
    /* For each block: 0 until it is seen; then the lowest height on the stack that it leads to; and
     * at last IS_DONE with the first block of its set. */
    uint32_t *low;
    uint32_t *stack;
    uint32_t height;
    uint32_t ordered; /* of `order` */
};

static bool next_lost(const struct search *search, struct pointers *pointers,
                      struct pointer *pointer)
{
    while (pointers_next(pointers, pointer))
        if (!pointer->is_weak && search->blocks[pointer->target].state == BLOCK_UNSEEN)
            return true;
    return false;
}

static struct link link_of(const struct search *search, uint32_t block,
                           const struct pointer *pointer)
{
    return link_from(block, (pointer->at - search->blocks[block].start) / WORD_SIZE);
}

static struct pointers enter(struct search *search, uint32_t block)
{
    search->stack[search->height++] = block;
    search->low[block] = search->height;
    return pointers_of_block(search->graph, block);
}

static void leave(struct search *search, uint32_t block)
{
    const uint32_t low = search->low[block];
    if (search->stack[low - 1] != block)
        return;
    while (search->height >= low)
        search->low[search->stack[--search->height]] = IS_DONE | block;
}

static void find_sets(struct search *search, uint32_t block)
{
    struct link *links = search->graph->links;
    uint32_t *low = search->low;
    struct pointers pointers = enter(search, block);
    for (struct pointer pointer;;) {
        if (!next_lost(search, &pointers, &pointer)) {
            leave(search, block);
            const struct link back = links[block];
            if (back.parent == NO_BLOCK)
                return;
            low[back.parent] = MIN(low[back.parent], low[block]);
            block = back.parent;
            pointers = pointers_of_block(search->graph, block);
            pointers.at += (back.word + UINT64_C(1)) * WORD_SIZE;
        } else if (low[pointer.target] == 0) {
            links[pointer.target] = link_of(search, block, &pointer);
            pointers = enter(search, block = pointer.target);
        } else {
            low[block] = MIN(low[block], low[pointer.target]);
        }
    }
}

static void add_structure(struct search *search, uint32_t head)
{
    struct heap_graph *graph = search->graph;
    search->blocks[head].state = BLOCK_LOST_HEAD;
    graph->order[search->ordered++] = head;
    for (uint32_t i = search->ordered - 1; i < search->ordered; i++) {
        struct pointers pointers = pointers_of_block(graph, graph->order[i]);
        for (struct pointer pointer; next_lost(search, &pointers, &pointer);) {
            const uint32_t block = pointer.target;
            search->blocks[block].state = BLOCK_LOST_BELOW;
            if (search->low[block] == search->low[head])
                search->blocks[block].state = search->blocks[head].state = BLOCK_LOST_CYCLE;
            graph->links[block] = link_of(search, graph->order[i], &pointer);
            search->blocks[block].has_exact_link = pointer.address == search->blocks[block].start;
            graph->order[search->ordered++] = block;
        }
    }
}

void mark_lost(struct heap_graph *graph)
{
    const uint32_t count = (uint32_t)graph->layout.blocks.list.count;
    AUTO_FREE uint32_t *low = must_alloc(count, sizeof *low);
    struct search search = {.graph = graph,
                            .blocks = graph->layout.blocks.list.items,
                            .low = low,
                            .stack = graph->order + graph->held_count,
                            .ordered = graph->held_count};
    for (uint32_t i = 0; i < count; i++)
        if (search.blocks[i].state == BLOCK_UNSEEN && low[i] == 0)
            find_sets(&search, i);
    for (uint32_t i = count; i-- > 0;)
        if (search.blocks[i].state == BLOCK_UNSEEN && graph->links[i].parent == NO_BLOCK)
            add_structure(&search, i);
}
