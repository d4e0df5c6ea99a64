/* What the walkers of jemalloc, tcmalloc and mimalloc share. Each keeps blocks of one size in the
 * slots of a slab, which a record describes; a large block is a slab with one slot. A walker adds
 * the slabs, marks the slots that are free, and leaves the rest to slabs_finish.
 *
 * A slab that breaks its allocator's invariants is left unclaimed. Its words are then roots, so it
 * can hide a loss but not cause a false one. That is a fault, unless a thread is changing it. */
#pragma once

#include "process/image/reader.h"
#include "scan/heap/common/hands.h"
#include "scan/heap/common/walker.h"

struct slab {
    struct address_range pages;
    uint64_t first, stride; /* of its slots */
    uint64_t record;
    uint32_t count;

    uint32_t free, cached;
    uint32_t thread; /* that may be changing it */
    uint64_t first_bit;
};

struct slab_fault {
    uint64_t record;
    struct address_range pages;
};

struct slab_walk {
    const struct process_image *image;
    struct heap_layout *layout;
    struct word_reader reader;
    held_words in_hand;
    uint64_t record_size;
    bool has_bitmaps; /* of free slots, and not lists */
    bool is_changing; /* the process ran while it was read, so nothing need agree */

    ARRAY(struct slab) slabs;
    range_array pools; /* what is in no slab there is free */
    range_array books; /* the allocator's own records */
    range_array holes; /* in the pools, and not understood */
    uint64_t broken_lists;

    ARRAY(struct slab_fault) faults;
    word_array is_free; /* a bit for each slot */
    word_array links;   /* the first words of the slots of the slab that was added last */
};

void slab_walk_init(struct slab_walk *walk, const struct process_image *image,
                    struct heap_layout *layout, uint64_t record_size);
void slab_walk_deinit(struct slab_walk *walk);

/* Takes its first five members. Returns NULL, and notes a fault, if they make no sense. The slab
 * lasts until the next is added. */
struct slab *slabs_add(struct slab_walk *walk, struct slab slab);
void slabs_add_fault(struct slab_walk *walk, uint64_t record, struct address_range pages);

/* These three are for the slab that was added last. */
void slab_set_free(struct slab_walk *walk, struct slab *slab, uint32_t slot);
/* Frees the slots of a list that is linked through their first words. False if it is broken. */
bool slab_take_list(struct slab_walk *walk, struct slab *slab, uint64_t head);
/* Says whether it keeps its invariants. */
void slab_check(struct slab_walk *walk, struct slab *slab, bool is_sound);

/* Once all are added, and before any of the following. */
void slabs_sort(struct slab_walk *walk);
/* What is mapped, and in no slab or pool. The caller frees it. */
range_array slabs_other_memory(struct slab_walk *walk);
/* The slab in which the address is a slot that is not yet free; else NULL. */
struct slab *slab_of_block(const struct slab_walk *walk, uint64_t address);
/* For such a block. */
void slab_set_cached(struct slab_walk *walk, struct slab *slab, uint64_t address);
/* Likewise for a whole list, whose blocks have that size unless it is 0. Returns how many it has,
 * or UINT64_MAX if it is broken. */
uint64_t slabs_take_cached_list(struct slab_walk *walk, uint64_t head, uint64_t size);
/* The block around the address, if there is one, is the allocator's own. */
void slabs_take_own_block(struct slab_walk *walk, uint64_t address);
/* The thread holds the block around the address, if there is one. */
void slabs_hold(struct slab_walk *walk, uint64_t address, uint32_t thread);

/* Fills in the layout. `release` makes the allocator give back its free pages. */
void slabs_finish(struct slab_walk *walk, const char *release);

/* For a slab's memory that is not in use, of which so much is in free slots and in caches. */
struct slab_slack {
    struct address_range pages;
    uint64_t size, in_use, free, cached;
};
void add_slack_of_slab(const struct process_image *image, struct heap_layout *layout,
                       struct slab_slack slab);
void warn_of_faults(struct heap_layout *layout, uint64_t count, uint64_t first_record);
