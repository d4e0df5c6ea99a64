#include "scan/owners/ownership.h"

#include "base/allocators.h"

enum {
    COUNT_BITS = 17, /* edges that are not alike may share a count, which is too rare to matter */
    LEAST_SOLE = 4,
    SOLE_SHARE = 4,          /* one in so many */
    ENOUGH_BLOCKS = 1 << 16, /* of a larger heap, a sample is counted */
    FETCH_AHEAD = 24,
};

struct edge_count {
    uint32_t all, sole;
};

static struct edge_count *count_of(const struct ownership *ownership, uint64_t size, uint64_t word,
                                   uint64_t target_size)
{
    const uint64_t hash =
        hash_mix(size_class(size) << 8 | telling_word(size, word), size_class(target_size) << 32);
    return &ownership->counts[hash * UINT64_C(0x9e3779b97f4a7c15) >> (64 - COUNT_BITS)];
}

bool is_owning(const struct ownership *ownership, uint64_t size, uint64_t word,
               uint64_t target_size)
{
    const struct edge_count *count = count_of(ownership, size, word, target_size);
    return count->sole >= MAX(LEAST_SOLE, count->all / SOLE_SHARE);
}

static void count_edges(struct ownership *ownership, const struct heap_graph *graph)
{
    const uint32_t stride = graph->count / ENOUGH_BLOCKS + 1;
    /* By a hash, since a program may allocate its kinds of block in turn. */
    for (uint32_t i = 0; i < graph->count; i += 1 + hash_number(i) % (2 * stride - 1)) {
        struct edges edges = edges_of(&graph->of_blocks, i);
        for (const struct edge *edge;
             graph->marks[i].state == BLOCK_HELD && (edge = edges_next(&edges));) {
            if (!is_plain_edge(edge))
                continue;
            struct edge_count *count = count_of(ownership, look_of(graph, i)->size, edge->word,
                                                look_of(graph, edge->target)->size);
            count->all++;
            count->sole += !graph->marks[edge->target].has_rivals;
        }
    }
}

/* Few edges matter in most heaps, so this goes by the edges, and only then finds their block. */
static void tag_owned_blocks(const struct ownership *ownership, struct heap_graph *graph)
{
    const struct edge_list *list = &graph->of_blocks;
    uint32_t block = 0;
    for (size_t i = 0; i < list->edges.count; i++) {
        const struct edge *edge = &list->edges.items[i];
        const uint32_t soon = list->edges.items[MIN(i + FETCH_AHEAD, list->edges.count - 1)].target;
        __builtin_prefetch(&graph->marks[soon]);
        if (!is_plain_edge(edge) || !graph->marks[edge->target].has_rivals)
            continue;
        __builtin_prefetch(&graph->tags[soon]);
        while (list->starts[block + 1] <= i)
            block++;
        if (graph->marks[block].state == BLOCK_HELD &&
            is_owning(ownership, look_of(graph, block)->size, edge->word,
                      look_of(graph, edge->target)->size)) {
            graph->tags[edge->target].is_owned = true;
            graph->tags[edge->target].is_deep |= !graph->marks[block].is_rooted;
        }
    }
}

void ownership_init(struct ownership *ownership, struct heap_graph *graph)
{
    ownership->counts = must_alloc(1 << COUNT_BITS, sizeof *ownership->counts);
    count_edges(ownership, graph);
    tag_owned_blocks(ownership, graph);
}

void ownership_deinit(struct ownership *ownership)
{
    free(ownership->counts);
}
