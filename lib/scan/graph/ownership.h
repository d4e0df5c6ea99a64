/* Tells, without any types, which pointers are how a program keeps its blocks.
 *
 * Edges are alike if they lead from one word of blocks of one size to blocks of one size. Such
 * edges are *owning* if, often enough, one is the only pointer to its block. The links of a list
 * are, and so are a table's to its entries. Stale pointers and references are not, since their
 * blocks have an owner too. */
#pragma once

#include "scan/graph/graph.h"

/* For the held blocks: sets the edges' `is_owning`, and the marks that follow from it. */
void find_owning_edges(struct heap_graph *graph);
