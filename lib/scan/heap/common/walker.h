/* What a scan needs for one allocator. */
#pragma once

#include "process/image/filter.h"
#include "scan/heap/layout.h"

struct walk_request {
    const struct process_image *image;
    const struct sighting *sighting;
    const range_array *taken; /* by the allocators that were walked before */
};

enum walk_outcome {
    WALK_DONE,
    WALK_UNUSED,
    WALK_UNKNOWN, /* it has memory, but its records are not as in any known release or build */
};

struct walker {
    const char *allocator;
    /* By its own data, before any words are kept and perhaps while the process runs. NULL for one
     * that is always tried. */
    bool (*recognize)(const struct process_image *image, struct sighting *sighting);
    /* Marks the words of its records that are no pointers. */
    record_keeper *keep_records;
    /* Lists and indexes its blocks, measures its slack, and checks its invariants. */
    enum walk_outcome (*walk)(const struct walk_request *request, struct heap_layout *layout);
};
