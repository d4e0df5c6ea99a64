/* Heads are easy: no other block points to them. What they do not lead to is cycles, and what hangs
 * off those.
 *
 * Tarjan's algorithm finds the sets of blocks that all lead to each other. A set that nothing leads
 * to must be one where a descent began, and none that began earlier leads to it. So taking those
 * beginnings backwards gives each cycle before anything that hangs off it. A lost list can be
 * millions deep, so a descent keeps its path in the links, and its stack in the part of `order`
 * that is still empty. */
#include "scan/graph/lost.h"

#include "scan/graph/search.h"

#define IS_DONE (UINT32_C(1) << 31)

struct sets {
    struct heap_graph *graph;
    struct scan_block *blocks;
    /* For each block: 0 until it is seen; then the lowest height on the stack that it leads to; and
     * at last IS_DONE with the first block of its set. */
    uint32_t *low;
    uint32_t *stack;
    uint32_t height;
};

static bool next_unseen(const struct sets *sets, struct pointers *pointers, struct pointer *pointer)
{
    while (pointers_next(pointers, pointer))
        if (!pointer->is_weak && sets->blocks[pointer->target].state == BLOCK_UNSEEN)
            return true;
    return false;
}

static struct pointers enter(struct sets *sets, uint32_t block, struct link link)
{
    sets->stack[sets->height++] = block;
    sets->low[block] = sets->height;
    sets->graph->links[block] = link;
    return pointers_of_block(sets->graph, block);
}

static void leave(struct sets *sets, uint32_t block)
{
    const uint32_t low = sets->low[block];
    if (sets->stack[low - 1] != block)
        return;
    while (sets->height >= low)
        sets->low[sets->stack[--sets->height]] = IS_DONE | block;
}

static void descend(struct sets *sets, uint32_t block)
{
    uint32_t *low = sets->low;
    struct pointers pointers = enter(sets, block, link_from(NO_BLOCK, 0));
    for (struct pointer pointer;;) {
        if (!next_unseen(sets, &pointers, &pointer)) {
            leave(sets, block);
            const struct link back = sets->graph->links[block];
            if (back.parent == NO_BLOCK)
                return;
            low[back.parent] = MIN(low[back.parent], low[block]);
            block = back.parent;
            pointers = pointers_of_block(sets->graph, block);
            pointers.at += (back.word + UINT64_C(1)) * WORD_SIZE;
        } else if (low[pointer.target] == 0) {
            uint64_t word = (pointer.at - sets->blocks[block].start) / WORD_SIZE;
            pointers = enter(sets, pointer.target, link_from(block, word));
            block = pointer.target;
        } else {
            low[block] = MIN(low[block], low[pointer.target]);
        }
    }
}

static bool is_unlinked(const struct search *search, uint32_t block)
{
    return search->blocks[block].state == BLOCK_UNSEEN &&
           search->graph->links[block].parent == NO_BLOCK;
}

static void add_structure(struct search *search, uint32_t first)
{
    search_enqueue(search, first);
    search->blocks[first].state = BLOCK_LOST_HEAD;
    search_finish(search);
}

static void add_heads(struct search *search, uint32_t count)
{
    search->mode = SEARCH_LINKS;
    for (uint32_t i = 0; i < count; i++)
        if (search->blocks[i].state == BLOCK_UNSEEN)
            search_block(search, i);
    search_finish(search);
    search->mode = SEARCH_STRONG;
    for (uint32_t i = 0; i < count; i++)
        if (is_unlinked(search, i))
            add_structure(search, i);
}

static void add_cycles(struct search *search, uint32_t count)
{
    const uint32_t *order = search->graph->order;
    AUTO_FREE uint32_t *low = must_alloc(count, sizeof *low);
    struct sets sets = {search->graph, search->blocks, low, search->graph->order + search->queued,
                        0};
    for (uint32_t i = 0; i < count; i++)
        if (search->blocks[i].state == BLOCK_UNSEEN && low[i] == 0)
            descend(&sets, i);
    for (uint32_t i = count; i-- > 0;) {
        if (!is_unlinked(search, i))
            continue;
        const uint32_t first = search->queued;
        add_structure(search, i);
        for (uint32_t k = first; k < search->queued; k++)
            if (low[order[k]] == low[i])
                search->blocks[order[k]].state = BLOCK_LOST_CYCLE;
    }
}

void mark_lost(struct heap_graph *graph)
{
    const uint32_t count = (uint32_t)graph->layout.blocks.list.count;
    struct search search;
    search_init(&search, graph, SEARCH_LINKS, BLOCK_LOST_BELOW);
    add_heads(&search, count);
    if (search.queued < count)
        add_cycles(&search, count);
}
