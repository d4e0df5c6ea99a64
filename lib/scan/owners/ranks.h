/* How far a pointer is to be believed as the reason why a block is kept. The search for holders
 * goes through stages, from the best evidence to the worst, and a block is the first one's to reach
 * it. */
#pragma once

#include "scan/owners/claims.h"

enum rank {
    RANK_TYPED, /* DWARF or a runtime says that a pointer is there */
    RANK_EXACT,
    RANK_INNER,
    /* From here on, even a good pointer from the least believed kind of root comes first. */
    RANK_REFERENCE, /* another pointer is of a kind that owns its block */
    RANK_STALE,     /* it lies behind text, in raw bytes, or where DWARF knows of none */
    RANK_WEAK,
    RANK_HIDDEN, /* disguised, or in a stack's dead part */
    RANK_COUNT
};

enum {
    LEAST_TABLE_SIZE = 256,
    GOOD_STAGES = RANK_REFERENCE * ROOT_KIND_COUNT,
    STAGE_COUNT = RANK_COUNT * ROOT_KIND_COUNT,
};

/* Among a runtime's places the rank comes first, since only its own pointers are never stale. */
static inline unsigned stage_of(enum rank rank, enum root_kind kind)
{
    if (rank >= RANK_REFERENCE)
        return rank * ROOT_KIND_COUNT + kind;
    return kind < ROOT_MODULE ? rank * ROOT_MODULE + kind : kind * RANK_REFERENCE + rank;
}

static inline enum root_kind kind_of_stage(unsigned stage)
{
    if (stage >= GOOD_STAGES)
        return stage % ROOT_KIND_COUNT;
    return stage < RANK_REFERENCE * ROOT_MODULE ? stage % ROOT_MODULE : stage / RANK_REFERENCE;
}

static inline enum rank rank_by_form(const struct edge *edge, const struct slot *slot)
{
    static const enum rank ranks[] = {[EDGE_EXACT] = RANK_EXACT,
                                      [EDGE_INNER] = RANK_INNER,
                                      [EDGE_WEAK] = RANK_WEAK,
                                      [EDGE_DISGUISED] = RANK_HIDDEN};
    return edge->kind == EDGE_EXACT && slot->is_pointer ? RANK_TYPED : ranks[edge->kind];
}

/* A root may well point to the first block of a list that a removed one still points to, so it is a
 * reference only if it points further in. In a process that ran, a list may also have got a new
 * front since its root was read. Then only a table's pointers are doubted, whose blocks may have
 * been reused.
 */
static inline enum rank rank_in_root(const struct edge *edge, const struct slot *slot,
                                     struct block_tag target, const struct holding *holding,
                                     bool is_still)
{
    const enum rank rank = rank_by_form(edge, slot);
    const bool is_reference =
        is_still ? target.is_deep : target.is_owned && holding->size >= LEAST_TABLE_SIZE;
    return is_reference ? MAX(rank, RANK_REFERENCE) : rank;
}

/* For an edge that is not owning. `is_bytes` says that its block has pointers only where DWARF
 * says.
 */
static inline enum rank rank_unless_owning(const struct edge *edge, const struct slot *slot,
                                           bool is_bytes, struct block_tag target)
{
    const enum rank rank = rank_by_form(edge, slot);
    if (rank > RANK_INNER)
        return rank;
    if (!slot->is_pointer && (is_bytes || edge->follows_text))
        return RANK_STALE;
    if (!target.is_owned)
        return rank;
    return rank == RANK_INNER ? RANK_STALE : RANK_REFERENCE;
}
