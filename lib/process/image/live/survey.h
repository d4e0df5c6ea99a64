/* Lists a running process's regions, and the pieces of them that an image needs. */
#pragma once

#include "process/image/live/pagemap.h"

struct survey {
    /* The caller sets these four. */
    int32_t tid;
    nanoseconds deadline;
    bool omits_shared;   /* leave large shared mappings out, as REST_MISSING */
    bool omits_unforked; /* likewise, but they are the caller's to fill in */

    piece_array pieces; /* sorted */
    uint64_t bytes;     /* in the pieces */
    uint64_t swapped_bytes;
    uint64_t shared_bytes;   /* in large shared mappings, left out or not */
    uint64_t unopened_bytes; /* in shared mappings, neither mapped in nor to be had from a file */
    ARRAY(uint32_t) chosen;  /* the regions that may have pieces */
    ARRAY(int) files;        /* for each region, the one that its pieces may be in; or -1 */
};

void survey_deinit(struct survey *survey);

/* Replaces the image's regions, which get no extents yet, and the survey's results. Returns 0,
 * ETIME or another errno. */
int survey_memory(struct survey *survey, struct process_image *image);
/* Replaces the pieces by those that the unforked regions have now, which is much quicker. */
int survey_unforked(struct survey *survey, const struct process_image *image);
