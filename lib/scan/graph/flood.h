/* Gives a state to all unseen blocks that some blocks lead to. */
#pragma once

#include "scan/graph/visit.h"

/* Set the first two members and leave the rest zero. For held blocks and garbage it follows every
 * edge, and else only the plain ones. */
struct flood {
    struct heap_graph *graph;
    enum block_state state;
    bool measures;
    uint64_t blocks, bytes, largest; /* of those that it has come to, if it measures */

    struct visits visits;
    ARRAY(uint32_t) stack_words; /* the targets of the EDGE_TO_STACK that it has met */
};

void flood_deinit(struct flood *flood);

/* These two may leave work for flood_finish. */
void flood_from_block(struct flood *flood, uint32_t block);
void flood_along(struct flood *flood, const struct edge *edge);
void flood_finish(struct flood *flood);
