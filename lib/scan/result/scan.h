/* From the image of a process to what is in its heap, what is lost and who holds the rest. */
#pragma once

#include "process/image/image.h"
#include "scan/heap/blocks.h"
#include "scan/result/fates.h"
#include "scan/result/result.h"

struct scan_request {
    const char *symfs;   /* or NULL */
    bool wants_contents; /* a sample of each group's bytes */
    /* NULL walks the heap. Otherwise only these blocks are tested, with all other memory as roots.
     * The table need not be indexed, and is taken over. */
    struct block_table *given;
    const char *given_allocator; /* whose they are, for the result */
};

/* `fates` may be NULL. It fails only if it has to walk, and then leaves both empty; the error's
 * code is GRAPH_OTHER_ALLOCATOR if giving the blocks would help. */
struct error *scan_image(const struct process_image *image, const struct scan_request *request,
                         struct scan_result *result, block_fates *fates) MUST_CHECK;

/* Takes the image of a running process, scans it and lets it go. */
struct error *scan_process(int32_t pid, nanoseconds max_pause, const struct scan_request *request,
                           struct scan_result *result) MUST_CHECK;
/* Without a pause, and so with no blocks: only what the kernel counts. `allocator` may be NULL. */
struct scan_result scan_counters(int32_t pid, const char *allocator);
