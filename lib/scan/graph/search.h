/* A breadth-first search of the blocks that are still unseen, with `order` as its queue. Looking a
 * word up misses the cache twice and reading its block once more, so many go side by side. */
#pragma once

#include "scan/graph/pointers.h"

#define SEARCH_BATCH 64

enum search_mode {
    SEARCH_ALL,    /* weak pointers are noted, for search_weakly_seen */
    SEARCH_STRONG, /* they are passed over */
    SEARCH_LINKS,  /* likewise, and the blocks that are found only get a link */
};

/* A word that may point into a block. */
struct candidate {
    uint64_t address;
    struct link link;
    bool is_in_root;
    const uint32_t *bucket;
};

struct search {
    struct heap_graph *graph;
    struct scan_block *blocks;
    enum search_mode mode;
    enum block_state state;    /* for the blocks that are found */
    uint32_t queued, searched; /* of `order` */
    struct word_reader reader;
    ARRAY(uint32_t) weakly_seen; /* these have a link, but are not queued yet */
    size_t batch_count;
    struct candidate batch[SEARCH_BATCH];
};

/* It goes on after the blocks that are held or unproven. Free `weakly_seen` after SEARCH_ALL. */
void search_init(struct search *search, struct heap_graph *graph, enum search_mode mode,
                 enum block_state state);

/* These three may leave work for search_finish. */
void search_root(struct search *search, uint32_t root, size_t first_word);
void search_block(struct search *search, uint32_t block);
void search_enqueue(struct search *search, uint32_t block);
void search_finish(struct search *search);

/* Does nothing to a block that has a link. */
void search_see_weakly(struct search *search, uint32_t block, struct link link, bool is_in_root);
/* Searches from each of those blocks that is still unseen. */
void search_weakly_seen(struct search *search);
