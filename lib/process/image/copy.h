/* Copies the pieces of a survey, with all cores.
 *
 * The copy lies in mirrors: mappings of our own that have the shape of stretches of the target's
 * address space, and some slack. So their pages can be touched while the target still runs, and
 * are nearly all in the right place when it is held and surveyed again. */
#pragma once

#include "process/image/survey.h"

struct mirror {
    uint64_t start, end;
    unsigned char *bytes;
};

typedef ARRAY(struct mirror) mirror_array; /* sorted and disjoint */

/* How long the copy would take, by trying a sample on the running process. */
nanoseconds copy_estimate(const struct survey *survey, const struct process_image *image);

/* These two return 0, ENOMEM, ETIME or another errno. The mirrors belong to the image. */
int copy_prepare(struct survey *survey, struct process_image *image, mirror_array *mirrors);
/* Gives the regions their bytes and extents. What cannot be read is added to `unread`. */
int copy_memory(struct survey *survey, struct process_image *image, const mirror_array *mirrors,
                uint64_t *unread);
