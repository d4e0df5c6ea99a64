/* Tells, by the shapes of the mappings alone, how much anonymous memory is in the arenas of glibc's
 * threads. They come in aligned pieces of 64 MiB, each used from its start:
 *
 *     | another mapping, merged | used ... | reserve, inaccessible | full piece | full piece |
 *                               ^ aligned                          ^            ^            ^
 *
 * A piece with a reserve is known by that. A full one is known by MAP_NORESERVE up to glibc 2.40,
 * and since then only by lying among the others. */
#pragma once

#include "base/array.h"
#include "process/proc.h"

struct arena_piece {
    uint64_t start, end;
    uint64_t bytes; /* resident */
    bool is_unreserved;
};

/* All zeros is empty. */
struct arena_tally {
    struct arena_piece latest; /* the mapping before, if it is plain writable memory */
    uint64_t bytes;
    ARRAY(struct arena_piece) doubtful;
    uint64_t lowest, highest; /* of the pieces that have a reserve, but not MAP_NORESERVE */
};

/* Each mapping in turn, and then what smaps says of it. */
void arenas_begin_mapping(struct arena_tally *tally, const struct proc_mapping *mapping);
void arenas_describe_mapping(struct arena_tally *tally, uint64_t bytes, bool is_unreserved);
/* Returns the sum, and frees the tally. */
uint64_t arenas_finish(struct arena_tally *tally);
