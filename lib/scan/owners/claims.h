/* Which block counts for whom, so far. To claim a block is to type it by the pointer that leads to
 * it, and to count it in the outline below that pointer's own block or holder. */
#pragma once

#include "scan/names/holders.h"
#include "scan/owners/outline.h"

/* Where a pointer is kept. */
struct origin {
    uint32_t node; /* of the outline */
    struct slot slot;
    bool is_guess;
};

struct claims {
    struct heap_graph *graph;
    struct block_types *types;
    struct holders *holders;
    struct outline *outline;
    uint32_t *look_types; /* plus one, or 0 until it is needed */
};

void claims_init(struct claims *claims, struct heap_graph *graph, struct holders *holders,
                 struct outline *outline);
void claims_deinit(struct claims *claims);

/* The type that an unclaimed block has, by its look and by the pointer to it. */
uint32_t type_of_block(struct claims *claims, uint32_t block, const struct origin *origin,
                       bool is_exact);

/* `edge` is the outline's. */
static inline void claim_block(struct claims *claims, uint32_t block, uint32_t edge)
{
    struct outline_edge *own = &claims->outline->edges.items[edge];
    struct block_tag *tag = &claims->graph->tags[block];
    own->resident += claims->graph->looks.items[tag->id].resident;
    /* The example is one from well inside the series, whose ends are often special. */
    if (UNLIKELY((own->blocks & (own->blocks + 1)) == 0))
        own->example = block;
    own->blocks++;
    tag->id = edge & TAG_IDS;
    tag->is_claimed = true;
}

/* For one that no pointer leads to, and that counts under a root of the outline. */
void claim_under_root(struct claims *claims, uint32_t block, uint32_t root, uint32_t type);

static inline const struct outline_edge *edge_of_block(const struct claims *claims, uint32_t block)
{
    return &claims->outline->edges.items[claims->graph->tags[block].id];
}

static inline uint32_t owner_of_node(const struct outline *outline, uint32_t node)
{
    return outline->nodes.items[outline->nodes.items[node].root].owner;
}
