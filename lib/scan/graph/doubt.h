/* Shrinks the claim of loss where some of the process's pointers could not be read.
 *
 * Each of them can keep one structure alive, and nothing says which. So for so many pointers, that
 * many of the largest structures of each size of head are not called lost. What remains is then
 * lost at the least, size by size. */
#pragma once

#include "scan/graph/graph.h"

/* For a graph whose held blocks are marked. It marks the others, and adds a warning if any is not
 * called lost. */
void mark_lost_unless_doubtful(struct heap_graph *graph);
