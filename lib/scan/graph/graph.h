/* A heap as a graph: its blocks and roots, the pointers between them, and for each block whether it
 * is held or lost. Any word that could be a pointer counts as one. So "lost" is proof, and "held"
 * is not.
 *
 * It takes 9 bytes a block and 6 a pointer, and needs neither addresses nor the image's heap. */
#pragma once

#include "scan/graph/roots.h"
#include "scan/heap/page_map.h"
#include "scan/objects/objects.h"
#include "scan/resident/residency.h"

enum edge_kind {
    EDGE_EXACT, /* to a block's start */
    EDGE_INNER,
    /* These two keep a block from being lost, but more likely mean something else. A weak pointer
     * is just past the end, or at the last word, where glibc's stale ones to the next chunk aim. */
    EDGE_WEAK,
    EDGE_DISGUISED, /* unaligned or shifted */
    /* These three lead to no block. */
    EDGE_TO_STACK, /* a saved stack pointer; `target` counts the words of all dead stacks */
    EDGE_VOID,     /* a runtime's counts have shown it to be stale */
    EDGE_FAR,      /* `target` is the high bits of `word`, for the edges that follow */
};

#define EDGE_WORD_BITS 12

struct edge {
    uint32_t target;
    uint16_t word : EDGE_WORD_BITS; /* of the block or root that has the pointer */
    uint16_t kind : 3;
    uint16_t follows_text : 1; /* its block begins with text */
} __attribute__((packed));

#define NODES_FOR_GROUP 64

/* Those of node i are from starts[i] to starts[i + 1]. */
struct edge_list {
    ARRAY(struct edge) edges;
    uint32_t *starts;
    uint32_t *group_starts; /* the same for each group of nodes; these stay in the cache */
};

/* What a block's own bytes tell. Most blocks have one of a few. */
struct block_look {
    uint64_t size;
    uint64_t resident; /* with its header; a large block may be mostly untouched */
    uint64_t words[2]; /* its first ones, if they point into a module */
    bool begins_with_text, is_text;
    uint32_t shape; /* among the runtime's, or 0 */
};

enum block_state {
    BLOCK_UNSEEN, /* only until the blocks are marked */
    BLOCK_HELD,   /* a root leads to it */
    /* No root that we have leads to it, but some are missing. It is neither held nor lost. */
    BLOCK_UNPROVEN,
    BLOCK_GARBAGE,    /* a runtime's collector will free it */
    BLOCK_LOST_HEAD,  /* no other block points to it */
    BLOCK_LOST_CYCLE, /* one of several that point to each other, and that no other points to */
    BLOCK_LOST_BELOW, /* it hangs off a head or a cycle */
};

struct block_marks {
    uint8_t state : 3;
    uint8_t has_rivals : 1; /* it is held, and more than one pointer leads to it */
    uint8_t is_rooted : 1;  /* a root has one of them */
    uint8_t is_pointed_to : 1;
} __attribute__((packed));

/* All that the search for owners needs of a block, so that it misses the cache once. */
struct block_tag {
    uint32_t id : 26; /* of its look; once it is claimed, of its edge in the outline */
    uint32_t is_claimed : 1;
    uint32_t is_owned : 1, is_deep : 1;     /* see owners/ownership.h */
    uint32_t has_parts : 1;                 /* see owners/members.h */
    uint32_t is_entered : 1, is_shared : 1; /* see owners/sharing.h */
};

#define TAG_IDS ((1U << 26) - 1)

/* A part of a stack that no thread is using, as far as is known. */
struct dead_stack {
    uint64_t start, end;
    uint32_t root, first_word;
};

/* A pinning of the layout's, by the blocks' numbers. */
struct pins {
    uint32_t first, count;
    float bytes;
};

struct heap_graph {
    const struct process_image *image;
    /* With all warnings but the image's own. Its blocks are there only if they were asked for, or
     * if the graph lacks edges. */
    struct heap_layout layout;
    struct residency residency;
    struct objects objects;
    bool is_part; /* the main heap is of an unknown release or build, and only others were walked */
    bool has_edges;   /* else there was no room, and it has only the above */
    bool proves_loss; /* else no block is lost, whatever is true */

    uint32_t count;
    ARRAY(struct block_look) looks;
    struct block_tag *tags;
    struct block_marks *marks;
    ARRAY(struct pins) pins;
    struct page_map page_map;
    root_array roots;
    ARRAY(struct dead_stack) dead_stacks; /* sorted */
    struct edge_list of_blocks, of_roots;
};

/* For edges_next, which passes over those that lead to no block. */
struct edges {
    const struct edge *next, *end;
    uint64_t high_bits;
};

static inline struct edges edges_of(const struct edge_list *list, uint32_t node)
{
    return (struct edges){list->edges.items + list->starts[node],
                          list->edges.items + list->starts[node + 1], 0};
}

static inline const struct edge *edges_next_of_any_kind(struct edges *edges)
{
    for (; edges->next < edges->end; edges->next++) {
        if (edges->next->kind != EDGE_FAR)
            return edges->next++;
        edges->high_bits = (uint64_t)edges->next->target << EDGE_WORD_BITS;
    }
    return NULL;
}

static inline const struct edge *edges_next(struct edges *edges)
{
    const struct edge *edge;
    while ((edge = edges_next_of_any_kind(edges)) && edge->kind >= EDGE_TO_STACK) {
    }
    return edge;
}

/* Which word the edge is in that was last given. */
static inline uint64_t edge_word(const struct edges *edges)
{
    return edges->high_bits | edges->next[-1].word;
}

static inline bool is_plain_edge(const struct edge *edge)
{
    return edge->kind <= EDGE_INNER;
}

static inline bool block_is_lost(const struct heap_graph *graph, uint32_t block)
{
    return graph->marks[block].state >= BLOCK_LOST_HEAD;
}

static inline const struct block_look *look_of(const struct heap_graph *graph, uint32_t block)
{
    return &graph->looks.items[graph->tags[block].id];
}
