/* Objects that no root leads to are no leak if the runtime's collector will free them. It does so
 * for a cycle of objects that it tracks, unless one has a reference that nothing accounts for. */
#pragma once

#include "scan/graph/graph.h"

/* After the held blocks are marked. It leaves the lost ones unseen. */
void mark_garbage(struct heap_graph *graph);
