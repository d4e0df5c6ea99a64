/* Tells what a word may point to, and makes edges of that. A look-up misses the cache twice, so
 * many go side by side. */
#pragma once

#include "scan/graph/graph.h"

#define POINTER_BATCH 128

/* The edges that were found for some neighbouring nodes. All zeros is none. */
struct found_edges {
    ARRAY(struct edge) edges;
    ARRAY(uint32_t) nodes; /* one for each */
    uint32_t high_bits;    /* of the last edge's word */
};

/* A word of a block or a root. */
struct pointer_place {
    uint64_t word;
    uint32_t node;
    bool is_block, follows_text;
    bool is_unheld; /* a runtime says that it is no reference */
};

struct pointer_candidate {
    struct pointer_place place;
    enum edge_kind kind;
    uint64_t address;
    const uint32_t *bucket;
    uint32_t target;
};

/* Set the first two members and leave the rest zero. The places must come in the order of their
 * nodes. */
struct pointer_finder {
    const struct heap_graph *graph;
    struct found_edges *found[2]; /* for roots, and for blocks */
    size_t count;
    struct pointer_candidate batch[POINTER_BATCH];
};

/* Only in its plain form, with or without a tag. */
void find_plain_pointer(struct pointer_finder *finder, struct pointer_place place, uint64_t value);
/* In any form. An unaligned one may end in the `next` word, or begin in a zero before it. */
void find_pointers(struct pointer_finder *finder, struct pointer_place place, uint64_t value,
                   bool follows_zero, uint64_t next);
/* The edges are complete only after this. */
void finish_pointers(struct pointer_finder *finder);

void add_edge(struct found_edges *found, struct pointer_place place, enum edge_kind kind,
              uint32_t target);
