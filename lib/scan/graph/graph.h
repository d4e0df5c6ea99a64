/* A heap as a graph: its blocks, its roots, and for each block whether it is held or lost, and the
 * pointer by which it was first reached. The search is breadth first, so following those pointers
 * back gives a short path to a root, or to the head of a lost structure.
 *
 * Any word that could be a pointer counts as one. So "lost" is proof, and "held" is not.
 *
 * A graph takes 30 bytes a block. It reads its image, which must outlive it. */
#pragma once

#include "scan/graph/roots.h"

/* The pointer by which a block was first reached. */
struct link {
    /* A root's index if the block `follows_root`, and else a block's. NO_BLOCK for a lost head, for
     * one member of each lost cycle, and for an unproven head. */
    uint32_t parent;
    uint32_t word; /* it is in this word of the parent, so at its start + 8 * word; saturates */
};

static inline struct link link_from(uint32_t parent, uint64_t word)
{
    return (struct link){parent, (uint32_t)MIN(word, UINT32_MAX)};
}

struct heap_graph {
    const struct process_image *image;
    struct heap_layout layout; /* with the blocks, and all warnings but the image's own */
    root_array roots;
    struct link *links; /* one for each block */
    /* Every block once, and after its parent: first the `held_count` that are held, then the
     * unproven and the lost. There each lost structure is contiguous, and begins with its block
     * that has no parent. */
    uint32_t *order;
    uint32_t held_count, unproven_count;
    uint64_t address_mask; /* takes a tag off a pointer */
};
