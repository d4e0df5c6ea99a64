/* Turns the place of a root's pointer into a holder: a variable, a thread, the kernel or a mapping.
 */
#pragma once

#include "scan/names/block_types.h"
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

/* Reads the symbols and DWARF of the modules whose data points into the heap. It needs no marks. */
void read_names_of_holders(const struct heap_graph *graph, const struct mapped_files *files);

/* The graph must still have its looks. */
void holders_init(struct holders *holders, const struct heap_graph *graph,
                  struct block_types *types, struct scan_result *result);
void holders_deinit(struct holders *holders);

/* The holding that has that word of a root. It lasts until the next call. */
const struct holding *holding_at(struct holders *holders, const struct root *root, uint64_t word);
/* For a member of the struct that a pointer of that holder leads to. `path` is the members from the
 * holder to that pointer. NO_ID if there are too many holders. */
uint32_t holder_of_member(struct holders *holders, uint32_t outer, const char *path,
                          bool is_in_array, const struct field *member);
/* For the blocks that are neither held nor lost: unproven, or garbage. */
uint32_t holder_of_unheld(struct holders *holders, enum block_state state);

/* Puts the index into the name of a member of an array's elements. */
void name_holders_element(struct scan_result *result, uint32_t holder, uint32_t element);

/* Call it last: it adds their offsets to variables that share a name. */
void holders_tell_apart(struct holders *holders);
