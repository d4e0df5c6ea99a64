/* jemalloc keeps a record of each run of pages, which points to the first block in it. Taken for a
 * root, that would hold every large block. */
#pragma once

#include "scan/heap/layout.h"

/* Claims those pointers, and nothing else. Does nothing to a process without jemalloc 5. */
void claim_jemalloc_records(const struct process_image *image, struct heap_layout *layout);
