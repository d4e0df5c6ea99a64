/* Three rounds, from good evidence to poor, so that a block's path is the most believable one:
 *  1. plain pointers, from each kind of root in turn;
 *  2. weak pointers, and blocks in transit;
 *  3. pointers that are not aligned, as in a packed structure, if they are to a block's start.
 *
 * `order` is the queue of the search. */
#include "scan/graph/mark.h"

#include "base/parallel.h"
#include "scan/graph/pointers.h"

#define BATCH 64
#define FETCH_AHEAD 8
#define JOB_SIZE 4096 /* roots or blocks */

/* A word that may point into a block. */
struct candidate {
    uint64_t address;
    struct link link;
    bool is_in_root;
    const uint32_t *bucket;
};

struct marker {
    struct heap_graph *graph;
    struct scan_block *blocks;
    struct word_reader reader;
    uint32_t searched;           /* of `order` */
    ARRAY(uint32_t) weakly_seen; /* blocks that have a link, but are not held yet */
    /* Looking one up misses the cache twice, so many are looked up side by side. */
    struct candidate batch[BATCH];
    size_t batch_count;
};

static void set_link(struct marker *marker, uint32_t block, struct link link, bool is_in_root)
{
    marker->graph->links[block] = link;
    marker->blocks[block].follows_root = is_in_root;
}

static void hold(struct marker *marker, uint32_t block)
{
    marker->blocks[block].state = BLOCK_HELD;
    marker->graph->order[marker->graph->held_count++] = block;
}

static void see_weakly(struct marker *marker, uint32_t block, struct link link, bool is_in_root)
{
    if (marker->graph->links[block].parent != NO_BLOCK)
        return;
    set_link(marker, block, link, is_in_root);
    ARRAY_PUSH(&marker->weakly_seen, block);
}

static void look_up_batch(struct marker *marker)
{
    const struct block_table *table = &marker->graph->layout.blocks;
    const struct candidate *end = marker->batch + marker->batch_count;
    for (const struct candidate *each = marker->batch; each < end; each++) {
        __builtin_prefetch(&marker->blocks[each->bucket[0]]);
        __builtin_prefetch(&marker->blocks[each->bucket[1]]);
    }
    for (const struct candidate *each = marker->batch; each < end; each++) {
        uint32_t block = blocks_find_in(table, each->bucket, each->address);
        if (block == NO_BLOCK || marker->blocks[block].state != BLOCK_UNSEEN)
            continue;
        if (is_weak_pointer(marker->graph, block, each->address)) {
            see_weakly(marker, block, each->link, each->is_in_root);
        } else {
            set_link(marker, block, each->link, each->is_in_root);
            marker->blocks[block].has_exact_link = each->address == marker->blocks[block].start;
            hold(marker, block);
        }
    }
    marker->batch_count = 0;
}

static void search_words(struct marker *marker, const uint64_t *words, size_t count,
                         uint32_t parent, uint64_t first_word, bool is_in_root)
{
    const struct block_table *table = &marker->graph->layout.blocks;
    const uint64_t mask = marker->graph->address_mask;
    for (size_t i = 0; i < count; i++) {
        const uint64_t address = words[i] & mask;
        const uint32_t *bucket =
            blocks_may_hold(table, address) ? blocks_bucket(table, address) : NULL;
        if (!bucket)
            continue;
        __builtin_prefetch(bucket);
        marker->batch[marker->batch_count++] =
            (struct candidate){address, link_from(parent, first_word + i), is_in_root, bucket};
        if (marker->batch_count == BATCH)
            look_up_batch(marker);
    }
}

static void search_block(struct marker *marker, uint32_t index)
{
    const struct scan_block *block = &marker->blocks[index];
    const uint64_t *words = block->start % WORD_SIZE == 0
                                ? reader_words(&marker->reader, block->start, block->size)
                                : NULL;
    if (words) {
        search_words(marker, words, block->size / WORD_SIZE, index, 0, false);
        return;
    }
    FOR_EACH_STRETCH(part, marker->graph->image, block->start, block_end(block))
        search_words(marker, part.words, stretch_count(&part), index,
                     (part.start - block->start) / WORD_SIZE, false);
}

static void fetch_ahead(struct marker *marker)
{
    const struct heap_graph *graph = marker->graph;
    if (graph->held_count - marker->searched <= 2 * FETCH_AHEAD)
        return;
    __builtin_prefetch(&marker->blocks[graph->order[marker->searched + 2 * FETCH_AHEAD]]);
    uint64_t start = marker->blocks[graph->order[marker->searched + FETCH_AHEAD]].start;
    const uint64_t *words = reader_words(&marker->reader, start, 0);
    __builtin_prefetch(words);
    __builtin_prefetch(words ? words + 7 : NULL);
}

static void search_queue(struct marker *marker)
{
    const struct heap_graph *graph = marker->graph;
    do {
        for (; marker->searched < graph->held_count; marker->searched++) {
            fetch_ahead(marker);
            search_block(marker, graph->order[marker->searched]);
        }
        look_up_batch(marker);
    } while (marker->searched < graph->held_count);
}

static void follow_roots(struct marker *marker)
{
    const root_array *roots = &marker->graph->roots;
    for (uint32_t i = 0; i < roots->count; i++) {
        search_words(marker, roots->items[i].words, roots->items[i].count, i, 0, true);
        if (i + 1 == roots->count || roots->items[i + 1].kind != roots->items[i].kind)
            search_queue(marker);
    }
}

static void follow_weak_pointers(struct marker *marker)
{
    for (size_t i = 0; i < marker->weakly_seen.count; i++) {
        if (marker->blocks[marker->weakly_seen.items[i]].state == BLOCK_UNSEEN) {
            hold(marker, marker->weakly_seen.items[i]);
            search_queue(marker);
        }
    }
    marker->weakly_seen.count = 0;
}

/* Every thread has one root for its registers, and they are in the threads' order. */
static void see_blocks_in_transit(struct marker *marker)
{
    const struct heap_graph *graph = marker->graph;
    const struct block_table *table = &graph->layout.blocks;
    const uint32_t first_root =
        (uint32_t)ARRAY_COUNT_UP_TO(&graph->roots, kind, ROOT_REGISTERS - 1);
    ARRAY_FOR_EACH(range, &graph->layout.in_transit)
        for (uint32_t i = blocks_count_below(table, range->start);
             i < table->list.count && marker->blocks[i].start < range->end; i++)
            see_weakly(marker, i, link_from(first_root + range->thread, 0), true);
}

struct unaligned {
    uint32_t target;
    struct link link;
};

typedef ARRAY(struct unaligned) unaligned_array;

/* A search of the roots, or of a part of `order`. It changes nothing, so all cores can share it. */
struct unaligned_search {
    const struct heap_graph *graph;
    bool is_in_roots;
    size_t first, end;
    unaligned_array *found; /* one for each job */
};

static void search_bytes(const struct heap_graph *graph, const uint64_t *words, size_t count,
                         uint32_t parent, uint64_t first_word, unaligned_array *found)
{
    const struct block_table *table = &graph->layout.blocks;
    for (size_t i = 0; i + 1 < count; i++) {
        for (unsigned bits = 8; bits < 64; bits += 8) {
            const uint64_t address = words[i] >> bits | words[i + 1] << (64 - bits);
            if (!blocks_may_hold(table, address) || address % WORD_SIZE != 0)
                continue;
            uint32_t target = blocks_find_start(table, address);
            if (target != NO_BLOCK && table->list.items[target].state == BLOCK_UNSEEN)
                ARRAY_PUSH(found, (struct unaligned){target, link_from(parent, first_word + i)});
        }
    }
}

static void search_unaligned(void *context, size_t job)
{
    const struct unaligned_search *search = context;
    const struct heap_graph *graph = search->graph;
    const size_t first = search->first + job * JOB_SIZE;
    for (size_t i = first; i < MIN(search->end, first + JOB_SIZE); i++) {
        if (search->is_in_roots) {
            const struct root *root = &graph->roots.items[i];
            search_bytes(graph, root->words, root->start ? root->count : 0, (uint32_t)i, 0,
                         &search->found[job]);
            continue;
        }
        const struct scan_block *block = &graph->layout.blocks.list.items[graph->order[i]];
        FOR_EACH_STRETCH(part, graph->image, block->start, block_end(block))
            search_bytes(graph, part.words, stretch_count(&part), graph->order[i],
                         (part.start - block->start) / WORD_SIZE, &search->found[job]);
    }
}

static void follow_unaligned(struct marker *marker, bool is_in_roots, size_t first, size_t end)
{
    const size_t jobs = (end - first + JOB_SIZE - 1) / JOB_SIZE;
    AUTO_FREE unaligned_array *found = must_alloc(jobs, sizeof *found);
    struct unaligned_search search = {marker->graph, is_in_roots, first, end, found};
    run_in_parallel(jobs, search_unaligned, &search);
    for (size_t i = 0; i < jobs; i++)
        ARRAY_FREE_EACH(each, &found[i], see_weakly(marker, each->target, each->link, is_in_roots));
    follow_weak_pointers(marker);
}

void mark_held(struct heap_graph *graph)
{
    const size_t count = graph->layout.blocks.list.count;
    struct marker marker = {
        .graph = graph, .blocks = graph->layout.blocks.list.items, .reader.image = graph->image};
    follow_roots(&marker);
    see_blocks_in_transit(&marker);
    follow_weak_pointers(&marker);
    if (graph->held_count < count)
        follow_unaligned(&marker, true, 0, graph->roots.count);
    for (uint32_t first = 0, end; first < graph->held_count && graph->held_count < count;
         first = end)
        follow_unaligned(&marker, false, first, end = graph->held_count);
    ARRAY_FREE(&marker.weakly_seen);
}
