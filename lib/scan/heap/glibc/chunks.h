/* Follows the chunks of one segment, which is memory that an arena got in one piece. */
#pragma once

#include "scan/heap/glibc/walk.h"

struct segment {
    const struct arena *arena;
    uint64_t first_chunk;
    uint64_t limit;     /* no chunk goes past it */
    bool reaches_limit; /* all up to the limit was given to the arena */
};

/* Lists its blocks and claims what it has understood. Returns where the segment ends. */
uint64_t walk_segment(struct walk *walk, const struct segment *segment);

/* Whether its first few chunks make sense. */
bool segment_is_plausible(struct walk *walk, const struct segment *segment);
