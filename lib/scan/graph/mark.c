/* It goes from good evidence to poor, so that a block's path is the most believable one: plain
 * pointers from each kind of root in turn, then weak pointers and blocks in transit, and last
 * disguised ones. */
#include "scan/graph/mark.h"

#include "scan/graph/disguised.h"

static void follow_roots(struct search *search)
{
    const root_array *roots = &search->graph->roots;
    for (uint32_t i = 0; i < roots->count; i++) {
        if (!roots->items[i].is_dead)
            search_root(search, i, 0);
        if (i + 1 == roots->count || roots->items[i + 1].kind != roots->items[i].kind)
            search_finish(search);
    }
}

/* Every thread has one root for its registers, and they are in the threads' order. */
static void see_blocks_in_transit(struct search *search)
{
    const struct heap_graph *graph = search->graph;
    const struct block_table *table = &graph->layout.blocks;
    const uint32_t first_root =
        (uint32_t)ARRAY_COUNT_UP_TO(&graph->roots, kind, ROOT_REGISTERS - 1);
    ARRAY_FOR_EACH(range, &graph->layout.in_transit)
        for (uint32_t i = blocks_count_below(table, range->start);
             i < table->list.count && search->blocks[i].start < range->end; i++)
            search_see_weakly(search, i, link_from(first_root + range->thread, 0), true);
}

void mark_held(struct heap_graph *graph)
{
    struct search search;
    search_init(&search, graph, SEARCH_ALL, BLOCK_HELD);
    follow_roots(&search);
    see_blocks_in_transit(&search);
    search_weakly_seen(&search);
    follow_disguised_pointers(&search);
    graph->held_count = search.queued;
    ARRAY_FREE(&search.weakly_seen);
}
