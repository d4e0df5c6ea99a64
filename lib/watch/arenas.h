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

enum mapping_kind {
    MAPPING_OTHER,
    MAPPING_BREAK,
    MAPPING_STACK,
    MAPPING_PLAIN,   /* unnamed, private and writable */
    MAPPING_RESERVE, /* unnamed, private and inaccessible */
};

struct watched_mapping {
    uint64_t start, end;
    uint64_t bytes; /* resident and anonymous */
    enum mapping_kind kind;
    bool is_unreserved;
};

/* The mappings are sorted and disjoint. */
uint64_t bytes_in_arenas(const struct watched_mapping *mappings, size_t count);
