#include "scan/owners/claims.h"

void claims_init(struct claims *claims, struct heap_graph *graph, struct holders *holders,
                 struct outline *outline)
{
    *claims = (struct claims){graph, outline->types, holders, outline,
                              must_alloc(graph->looks.count, sizeof *claims->look_types)};
}

void claims_deinit(struct claims *claims)
{
    free(claims->look_types);
}

uint32_t type_of_block(struct claims *claims, uint32_t block, const struct origin *origin,
                       bool is_exact)
{
    const struct heap_graph *graph = claims->graph;
    const struct block_look *look = look_of(graph, block);
    uint32_t *known = &claims->look_types[graph->tags[block].id];
    if (UNLIKELY(*known == 0))
        *known = type_by_look(claims->types, look) + 1;
    uint32_t type = *known - 1;
    /* A pointer into the middle of a block tells only of a part of it. */
    if (origin->slot.pointee && is_exact)
        type = type_by_pointer(claims->types, type, look->size, origin->slot.pointee,
                               origin->is_guess);
    if (block_is_lost(graph, block))
        type =
            type_by_likeness(claims->types, type, look->size, edges_of(&graph->of_blocks, block));
    return type;
}

void claim_under_root(struct claims *claims, uint32_t block, uint32_t root, uint32_t type)
{
    claim_block(claims, block,
                outline_edge_for(claims->outline,
                                 (struct outline_edge){
                                     root, type, .size = look_of(claims->graph, block)->size}));
}
