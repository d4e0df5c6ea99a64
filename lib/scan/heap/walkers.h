/* One entry for each allocator whose memory a scan understands. Nothing above knows one by name. */
#pragma once

#include "process/image/filter.h"
#include "scan/heap/layout.h"

/* What an image must keep for the walks, before anything is known of its allocator. */
record_keeper keep_allocators_records;

/* Lists the blocks of the first allocator that is recognized. False, with an empty layout, if none
 * is. */
bool walk_heap(const struct process_image *image, struct heap_layout *layout);
/* For blocks that were given: claims the allocators' own records of them, which hold nothing. */
void claim_allocators_records(const struct process_image *image, struct heap_layout *layout);
/* What makes that allocator give back its free memory; NULL if nothing is known to. */
const char *cure_for_free_memory(const char *allocator);
