/* Sorts the blocks that are not held into structures: a head or a cycle, and what hangs off it. */
#pragma once

#include "scan/graph/graph.h"

struct structure {
    uint32_t head; /* or one block of its cycle */
    uint64_t head_size, bytes, largest;
};

typedef ARRAY(struct structure) structure_array;

/* Sets `is_pointed_to` for the blocks that an unseen one points to. */
void mark_pointed_to(struct heap_graph *graph);
/* Gives all unseen blocks their states. `structures` may be NULL. */
void mark_lost(struct heap_graph *graph, structure_array *structures);
/* Makes the lost blocks unseen again. */
void unmark_lost(struct heap_graph *graph);
