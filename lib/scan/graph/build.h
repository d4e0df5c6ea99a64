/* Makes the graph of a heap: lists its blocks, finds their pointers, and marks them. */
#pragma once

#include "scan/graph/graph.h"

struct mapped_files;

/* The `code` of the error for a heap that only a trace can list; its message names the allocator.
 */
enum {
    GRAPH_OTHER_ALLOCATOR = -20
};

/* These two list the blocks, and measure what is resident. The graph reads the image, which must
 * outlive it. */

/* Walks the heap. On failure the graph has what little was walked. */
struct error *graph_of_heap(const struct process_image *image, struct heap_graph *graph) MUST_CHECK;
/* With all other memory as roots. It indexes the table and takes it over. */
void graph_of_blocks(const struct process_image *image, struct block_table *blocks,
                     struct heap_graph *graph);

/* Before the edges. It does nothing unless the heap was walked, and has a runtime's objects. */
void graph_find_objects(struct heap_graph *graph, const struct mapped_files *files);
/* Finds the edges, if there is memory for that. It may release the image's parts, and unless it
 * `keeps_addresses`, the table of blocks. */
void graph_link(struct heap_graph *graph, struct process_image *image, bool keeps_addresses);
/* After that. It does nothing to a graph without edges. */
void graph_mark(struct heap_graph *graph);

/* All zeros is an empty graph. */
void graph_deinit(struct heap_graph *graph);
