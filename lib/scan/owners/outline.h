/* The outline of a heap is its graph with like blocks merged: a small tree for each holder and each
 * loss, whose nodes are kinds of block. A kind is a type or, for want of one, a class of sizes.
 *
 *     audit_log -> 72 B -> 72 B -> 72 B ...            audit_log -> 72 B (linked) -> text
 *                   |       |       |         becomes
 *                  text    text    text
 *
 * A block joins the nearest node above it that is of its kind, which folds lists and trees. Each
 * block is counted on one edge, so it costs one look-up, and all figures are sums over the edges.
 */
#pragma once

#include "scan/names/block_types.h"

struct outline_node {
    uint32_t parent; /* NO_ID in a root, which stands for the owner and has no blocks */
    uint32_t root;   /* of all that are its owner's, the first */
    uint32_t kind;   /* in a loss's root, that of its heads */
    uint32_t owner;  /* only in a root: an index into the result's holders or losses */
    uint32_t depth;
    uint32_t element;  /* of the array in its holder's name, or NO_ID; each has its own root */
    uint32_t overflow; /* only in a root: the child for what the outline has no room for, or 0 */
    bool is_lost, is_overflow, is_linked;
};

/* The blocks of one type and size that the blocks of one node point to through one member. */
struct outline_edge {
    uint32_t from, type;
    const char *member;
    uint64_t size;
    uint8_t stage;  /* of the search that claimed them; see ranks.h */
    bool are_bytes; /* a `char *` leads to them */

    uint32_t to;
    uint32_t example;
    uint64_t blocks, resident;
    uint32_t group, kind; /* in the result, for the caller */
};

struct outline {
    ARRAY(struct outline_node) nodes; /* each after its parent */
    ARRAY(struct outline_edge) edges;

    struct block_types *types;
    struct table edge_table;
    size_t edge_limit;
    struct number_set kinds, children, roots;
    ARRAY(uint32_t) child_nodes, root_nodes;
};

void outline_init(struct outline *outline, struct block_types *types);
void outline_deinit(struct outline *outline);

/* The same for blocks that count as one kind. */
uint32_t outline_kind(struct outline *outline, uint32_t type, uint64_t size);

/* These two give a root, and make it if need be. */
uint32_t outline_holder_root(struct outline *outline, uint32_t holder, uint32_t element);
uint32_t outline_loss_root(struct outline *outline, uint32_t loss, uint32_t kind);
/* The node for blocks that count for the same owner, but are in no path. */
uint32_t outline_overflow_of(struct outline *outline, uint32_t node);
/* The lost blocks have a limit on edges of their own. */
void outline_begin_losses(struct outline *outline);

/* The edge with the first six members of `key`, which it makes if need be. */
uint32_t outline_edge_for(struct outline *outline, struct outline_edge key);

/* Whether its blocks only belong to those that it comes from, as a dict's table does. */
static inline bool is_edge_to_part(const struct outline *outline, const struct outline_edge *edge)
{
    const struct object_shape *object = outline->types->list.items[edge->type].object;
    return object && object->is_part && outline->nodes.items[edge->from].parent != NO_ID;
}

static inline struct heap_amount edge_amount(const struct outline_edge *edge)
{
    return (struct heap_amount){edge->blocks, edge->blocks * edge->size, edge->resident};
}

static inline const struct outline_node *edge_root(const struct outline *outline,
                                                   const struct outline_edge *edge)
{
    return &outline->nodes.items[outline->nodes.items[edge->to].root];
}
