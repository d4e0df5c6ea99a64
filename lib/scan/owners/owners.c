#include "scan/owners/owners.h"

#include "scan/owners/losses.h"

/* The first root, which is the only one. */
static uint32_t edge_of_size(struct outline *outline, uint64_t size)
{
    return outline_edge_for(outline, (struct outline_edge){0, UNTYPED, .size = size});
}

static void count_by_size(struct outline *outline, uint32_t example, uint64_t size, uint64_t blocks,
                          uint64_t resident)
{
    const uint32_t id = edge_of_size(outline, size);
    struct outline_edge *edge = &outline->edges.items[id];
    edge->example = example;
    edge->blocks += blocks;
    edge->resident += resident;
}

static void outline_sizes(const struct heap_graph *graph, struct holders *holders,
                          struct outline *outline)
{
    const struct block_table *table = &graph->layout.blocks;
    outline_holder_root(outline, holder_of_unheld(holders, BLOCK_UNPROVEN), NO_ID);
    for (size_t i = 0; i < table->unlisted.counts.count; i++) {
        const uint64_t size = table->unlisted.sizes.numbers.items[i];
        const uint64_t blocks = table->unlisted.counts.items[i];
        count_by_size(outline, NO_BLOCK, size, blocks, blocks * size);
    }
    for (uint32_t i = 0; i < graph->count; i++)
        count_by_size(outline, i, block_at(table, i).size, 1,
                      resident_bytes_of_block(graph->image, &graph->layout, block_at(table, i)));
}

/* Those that nothing points to come first, so that the others have paths. */
static void claim_unheld_blocks(struct search *search, enum block_state state)
{
    struct claims *claims = search->claims;
    const struct heap_graph *graph = claims->graph;
    bool has_more = true;
    for (int pointed_to = 0; pointed_to <= 1 && has_more; pointed_to++) {
        has_more = false;
        for (uint32_t i = 0; i < graph->count; i++) {
            if (graph->marks[i].state != state || graph->tags[i].is_claimed)
                continue;
            has_more = true;
            if (graph->marks[i].is_pointed_to > pointed_to)
                continue;
            claim_under_root(claims, i,
                             outline_holder_root(claims->outline,
                                                 holder_of_unheld(claims->holders, state), NO_ID),
                             type_of_block(claims, i, &(struct origin){0}, false));
            search_from_block(search, i);
        }
    }
}

void find_owners(struct heap_graph *graph, struct holders *holders, struct outline *outline)
{
    if (!graph->has_edges) {
        outline_sizes(graph, holders, outline);
        return;
    }
    CLEANUP(claims_deinit) struct claims claims;
    claims_init(&claims, graph, holders, outline);
    CLEANUP(search_deinit) struct search search;
    search_init(&search, &claims);
    search_from_roots(&search);
    name_elements(&search.members, holders->result);
    holders_tell_apart(holders);
    measure_sharing(&claims, &search.entrances, holders->result);
    claim_unheld_blocks(&search, BLOCK_UNPROVEN);
    if (graph->objects.runtime)
        claim_unheld_blocks(&search, BLOCK_GARBAGE);
    claim_lost_blocks(&search, holders->result);
}

uint32_t outline_edge_of(const struct heap_graph *graph, struct outline *outline, uint32_t block)
{
    return graph->has_edges ? graph->tags[block].id
                            : edge_of_size(outline, block_at(&graph->layout.blocks, block).size);
}
