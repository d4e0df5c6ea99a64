/* Which block counts for whom, so far. To claim a block is to type it by the pointer that leads to
 * it, and to count it in the outline below that pointer's own block or holder. */
#pragma once

#include "scan/names/holders.h"
#include "scan/owners/outline.h"

#define MAX_CLAIM_LEVEL 31

struct claim {
    uint16_t is_made : 1;
    uint16_t stage : 6; /* see ranks.h */
    uint16_t level : 5; /* how far it is from its holder, with a whole list or tree as one step */
    uint16_t is_bytes : 1;                  /* a `char *` leads to it */
    uint16_t has_parts : 1;                 /* its members are holders of their own */
    uint16_t is_entered : 1, is_shared : 1; /* see sharing.h */
} __attribute__((packed));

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
    struct claim *of_block;
    /* These are the graph's `look_ids`. Once a block is claimed, they have its edge in the outline.
     */
    uint32_t *ids;
    uint32_t *look_types; /* plus one, or 0 until it is needed */
};

void claims_init(struct claims *claims, struct heap_graph *graph, struct holders *holders,
                 struct outline *outline);
void claims_deinit(struct claims *claims);

/* The type that an unclaimed block has, by its look and by the pointer to it. */
uint32_t type_of_block(struct claims *claims, uint32_t block, const struct origin *origin,
                       bool is_exact);
void claim_as(struct claims *claims, uint32_t block, const struct origin *origin, uint32_t type,
              struct claim claim);

static inline const struct outline_edge *edge_of_block(const struct claims *claims, uint32_t block)
{
    return &claims->outline->edges.items[claims->ids[block]];
}

static inline uint32_t owner_of_node(const struct outline *outline, uint32_t node)
{
    return outline->nodes.items[outline->nodes.items[node].root].owner;
}
