/* From the image of a process to what is in its heap, what is lost and who holds the rest. */
#pragma once

#include "process/image/live/live.h"
#include "scan/heap/blocks.h"
#include "scan/names/cache.h"
#include "scan/result/fates.h"
#include "scan/result/result.h"

struct scan_request {
    struct name_cache *names;
    bool wants_contents; /* a sample of each group's bytes */
    bool takes_part;     /* of the heaps, where the main one cannot be walked */
    /* NULL, or the blocks that a trace knows. They get fates. If the heap cannot be walked, or a
     * walk misses most of them, only they are tested, with all other memory as roots. The table
     * need not be indexed, and may be taken over. */
    struct block_table *traced;
    const char *traced_allocator; /* whose they are, for the result */
};

/* It uses the image up. `fates` may be NULL without traced blocks. It fails only without them, and
 * then leaves the result empty; the error's code is GRAPH_OTHER_ALLOCATOR if they would help. */
struct error *scan_image(struct process_image *image, const struct scan_request *request,
                         struct scan_result *result, block_fates *fates) MUST_CHECK;

/* These two take an image that has what a scan needs. */
struct error *take_heap_image(struct image_request request, struct process_image *image) MUST_CHECK;
struct error *read_heap_core(const char *path, struct process_image *image) MUST_CHECK;

/* Without reading its memory, and so with no blocks: only what the kernel counts. `allocator` may
 * be NULL. */
struct scan_result scan_counters(int32_t pid, const char *allocator);
