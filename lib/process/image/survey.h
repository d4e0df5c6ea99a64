/* Lists a running process's regions, and the pieces of them that an image needs. */
#pragma once

#include "process/image/pagemap.h"

struct survey {
    /* The caller sets these three. */
    int32_t tid;
    nanoseconds deadline;
    bool omits_shared; /* leave large shared mappings out, as REST_MISSING */

    piece_array pieces; /* sorted */
    uint64_t bytes;     /* in the pieces */
    uint64_t swapped_bytes;
    uint64_t shared_bytes; /* in large shared mappings, left out or not */
};

/* Replaces the image's regions, which get no extents yet, and the survey's results. Returns 0,
 * ETIME or another errno. */
int survey_memory(struct survey *survey, struct process_image *image);
