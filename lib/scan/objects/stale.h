/* An interpreter's caches and free lists are full of pointers that it does not count, and whose
 * blocks have since been given to other objects. Where other objects have all of an object's
 * references, any other pointer is such a one, or a number that only looks like one. */
#pragma once

#include "scan/graph/graph.h"

/* Once the edges are found, and only if the process was still. */
void void_stale_edges(struct heap_graph *graph);
