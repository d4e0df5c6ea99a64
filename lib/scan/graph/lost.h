/* Sorts the blocks that are not held into structures: a head or a cycle, and what hangs off it. */
#pragma once

#include "scan/graph/graph.h"

/* Sets their states and links, and the rest of `order`. */
void mark_lost(struct heap_graph *graph);
