/* Turns the place of a root's pointer into a holder: a variable, a thread, the kernel or a mapping.
 */
#pragma once

#include "scan/graph/graph.h"
#include "scan/names/dwarf/members.h"
#include "scan/names/locals.h"
#include "scan/names/thread_locals.h"
#include "scan/result/result.h"

/* A stretch of roots that one holder has. */
struct holding {
    const struct root *root;
    uint64_t start, size; /* in the process's addresses */
    uint32_t holder;
    struct shape *shape; /* of what lies there, or NULL */
};

struct holders {
    const struct heap_graph *graph;
    struct mapped_files *files;
    struct scan_result *result; /* whose holders it adds, as yet without amounts */
    struct string_set keys;     /* one for each of those */
    range_array spans;          /* of variables without names; sorted */
    bool has_thread_locals;
    thread_local_blocks thread_locals;
    struct frame_cache frames;
    const struct image_thread *unwound; /* whose locals are at hand */
    local_array locals;
    struct holding latest; /* a root's pointers come in order, so the next is likely there too */
};

/* `types` has an id for each block. */
void holders_init(struct holders *holders, const struct heap_graph *graph,
                  struct mapped_files *files, const uint32_t *types, struct scan_result *result);
void holders_deinit(struct holders *holders);

/* The index in the result of the holder that has this pointer, and what DWARF says of the pointer.
 */
uint32_t holder_of_link(struct holders *holders, struct link link, struct slot *slot);
/* For the blocks that are neither held nor lost. */
uint32_t holder_of_unproven(struct holders *holders);

/* Call it last: it adds their offsets to variables that share a name. */
void holders_tell_apart(struct holders *holders);
