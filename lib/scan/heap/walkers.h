/* One entry for each allocator whose memory a scan understands. Nothing above knows one by name. */
#pragma once

#include "process/image/filter.h"
#include "scan/heap/layout.h"

/* What an image must keep for the walks. */
extern const struct record_rules allocators_records;

/* Lists the blocks of all allocators that are recognized. Its `allocator` is NULL if none is. */
void walk_heap(const struct process_image *image, struct heap_layout *layout);
/* Whether it has all blocks of that allocator, if only because that has none. */
bool walk_covers(const struct heap_layout *layout, const char *allocator);
