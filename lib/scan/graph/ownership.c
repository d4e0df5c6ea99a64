#include "scan/graph/ownership.h"

#include "base/allocators.h"

enum {
    /* Edges that are not alike may share a count, which is rare enough not to matter. */
    CLASS_COUNT = 1 << 17,
    LEAST_SOLE = 4,
    SOLE_SHARE = 4,        /* one in so many */
    LARGEST_STRUCT = 1024, /* in a larger block, which word it is tells little */
};

struct class_count {
    uint32_t all, sole;
};

enum sweep {
    COUNT_EDGES,
    MARK_OWNED,
    MARK_DEEP,
};

struct classes {
    struct heap_graph *graph;
    struct class_count *counts;
    uint32_t *size_hashes; /* by look */
};

static struct class_count *class_of(const struct classes *classes, uint32_t block,
                                    const struct edge *edge)
{
    const uint32_t *ids = classes->graph->look_ids;
    const uint32_t word = look_of(classes->graph, block)->size <= LARGEST_STRUCT ? edge->word : 0;
    return &classes->counts[(classes->size_hashes[ids[block]] * 31 + word * 0x9e3779b1U +
                             classes->size_hashes[ids[edge->target]]) %
                            CLASS_COUNT];
}

static ALWAYS_INLINE void take_edge(const struct classes *classes, enum sweep sweep, uint32_t block,
                                    struct edge *edge)
{
    struct block_marks *target = &classes->graph->marks[edge->target];
    if (sweep == MARK_DEEP) {
        target->is_deep |= edge->is_owning;
        return;
    }
    struct class_count *count = class_of(classes, block, edge);
    if (sweep == COUNT_EDGES) {
        count->all++;
        count->sole += !target->has_rivals;
    } else {
        edge->is_owning = count->sole >= MAX(LEAST_SOLE, count->all / SOLE_SHARE);
        target->is_owned |= edge->is_owning;
    }
}

static ALWAYS_INLINE void sweep_edges(const struct classes *classes, enum sweep sweep)
{
    const struct heap_graph *graph = classes->graph;
    const struct edge_list *list = &graph->of_blocks;
    for (uint32_t i = 0; i < graph->count; i++) {
        const struct block_marks marks = graph->marks[i];
        if (marks.state != BLOCK_HELD || (sweep == MARK_DEEP && !marks.is_owned))
            continue;
        for (uint32_t k = list->starts[i]; k < list->starts[i + 1]; k++)
            if (is_plain_edge(&list->edges.items[k]))
                take_edge(classes, sweep, i, &list->edges.items[k]);
    }
}

void find_owning_edges(struct heap_graph *graph)
{
    AUTO_FREE struct class_count *counts = must_alloc(CLASS_COUNT, sizeof *counts);
    AUTO_FREE uint32_t *hashes = must_alloc(graph->looks.count, sizeof *hashes);
    for (size_t i = 0; i < graph->looks.count; i++)
        hashes[i] = hash_number(size_class(graph->looks.items[i].size));
    const struct classes classes = {graph, counts, hashes};
    sweep_edges(&classes, COUNT_EDGES);
    sweep_edges(&classes, MARK_OWNED);
    sweep_edges(&classes, MARK_DEEP);
}
