/* mimalloc 3 cuts its pages from arenas. A page's record is at its start or in a table, depending
 * on the release, so it is found by its last member: the origin of its memory. */
#pragma once

#include "scan/heap/common/slabs.h"

void keep_arenas_records(struct raw_part *raw);
/* Returns what makes it give back its free pages, or NULL if no page makes sense. It sorts the
 * slabs. */
const char *take_arenas(struct slab_walk *walk);
