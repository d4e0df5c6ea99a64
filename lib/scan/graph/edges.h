/* Turns an image's words into a graph's edges and looks, in one pass by address on all cores. */
#pragma once

#include "scan/graph/graph.h"

/* The graph must have its layout and its roots. A large image is released as it goes, so the two
 * are never both there in full. False if memory runs short all the same. */
bool find_edges(struct heap_graph *graph, struct process_image *image);
void drop_edges(struct heap_graph *graph);
