/* The local variables on a thread's stack, as far as DWARF gives them a place in their frame. Many
 * programs keep all that they have in a local of main. */
#pragma once

#include "scan/names/mapped.h"

struct local {
    uint64_t address;
    const char *function;
    Dwarf_Die die;
    struct shape *shape;
};

typedef ARRAY(struct local) local_array;

struct code_place;

/* What is known of each place in the code that some frame is at. All zeros is empty. */
struct frame_cache {
    struct number_set addresses;
    ARRAY(struct code_place) places;
};

void frame_cache_deinit(struct frame_cache *cache);

/* Replaces `locals` by the thread's, sorted by address. */
void find_locals(struct frame_cache *cache, const struct mapped_files *files,
                 const struct image_thread *thread, local_array *locals);
