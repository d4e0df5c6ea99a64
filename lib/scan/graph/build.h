/* Makes the graph of a heap: lists its blocks, and marks them. */
#pragma once

#include "scan/graph/graph.h"

/* The `code` of the error for a heap that only a trace can list; its message names the allocator.
 */
enum {
    GRAPH_OTHER_ALLOCATOR = -20
};

/* Walks the heap and marks it. On failure the graph is left empty. */
struct error *graph_of_heap(const struct process_image *image, struct heap_graph *graph) MUST_CHECK;

/* Marks the given blocks, with all other memory as roots. It indexes the table and takes it over;
 * blocks_find_start on `graph->layout.blocks` finds a block again. */
struct error *graph_of_blocks(const struct process_image *image, struct block_table *blocks,
                              struct heap_graph *graph) MUST_CHECK;

/* All zeros is an empty graph. */
void graph_deinit(struct heap_graph *graph);
