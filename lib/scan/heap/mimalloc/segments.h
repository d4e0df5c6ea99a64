/* mimalloc 2 cuts its pages from aligned segments. Each begins with a record for every slice, of
 * which the first of a page's is the page's. */
#pragma once

#include "scan/heap/common/slabs.h"

void keep_segments_records(struct raw_part *raw);
/* Returns what makes it give back its free pages, or NULL if no segment makes sense. It sorts the
 * slabs. */
const char *take_segments(struct slab_walk *walk);
