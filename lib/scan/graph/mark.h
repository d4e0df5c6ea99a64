/* Finds the blocks that are held. */
#pragma once

#include "scan/graph/graph.h"

/* Sets their states and links, `held_count`, and that much of `order`. */
void mark_held(struct heap_graph *graph);
