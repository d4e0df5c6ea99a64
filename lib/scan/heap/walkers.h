/* One entry for each allocator and each runtime whose memory a scan understands. Nothing above
 * knows one by name. */
#pragma once

#include "process/image/filter.h"
#include "scan/objects/runtime.h"

/* What an image must keep for the walks. */
extern const struct record_rules allocators_records;

/* Lists the blocks of all allocators that are recognized. Its `allocator` is NULL if none is. */
void walk_heap(const struct process_image *image, struct heap_layout *layout);
/* After that, for the runtime that is recognized, if any. It fills in the request's sighting. */
void find_objects(struct objects_request request, struct objects *objects);
/* Whether it has all blocks of that allocator, if only because that has none. */
bool walk_covers(const struct heap_layout *layout, const char *allocator);
