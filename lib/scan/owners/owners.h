/* Gives each block of a graph to one holder or one loss, and outlines them. */
#pragma once

#include "scan/names/holders.h"
#include "scan/owners/outline.h"

/* It adds the holders and the losses to the holders' result, as yet without amounts. The graph's
 * tags then have each block's edge in the outline. Without edges, there is one holder. */
void find_owners(struct heap_graph *graph, struct holders *holders, struct outline *outline);

/* The outline's edge that has the block. */
uint32_t outline_edge_of(const struct heap_graph *graph, struct outline *outline, uint32_t block);
