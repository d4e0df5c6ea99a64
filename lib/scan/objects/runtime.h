/* What a scan needs for one language's runtime. */
#pragma once

#include "scan/heap/common/walker.h"
#include "scan/objects/objects.h"

struct mapped_files;

struct objects_request {
    const struct process_image *image;
    const struct sighting *sighting;
    const struct block_table *blocks; /* of all allocators */
    const struct mapped_files *files;
    struct warnings *warnings;
};

struct runtime {
    struct walker heap; /* for its own pools */
    /* Leaves the objects empty, with a warning, if it cannot tell. */
    void (*find_objects)(const struct objects_request *request, struct objects *objects);
};
