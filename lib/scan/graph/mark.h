/* Finds the blocks that are held. This alone decides what is lost, and it doubts no pointer. */
#pragma once

#include "scan/graph/graph.h"

/* Sets their marks, and revives the dead stacks that a saved stack pointer leads to. */
void mark_held(struct heap_graph *graph);
