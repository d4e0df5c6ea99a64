#include "scan/graph/search.h"

#define FETCH_AHEAD 8 /* blocks of the queue */
#define MIN_SORTED_LEVEL 256

void search_init(struct search *search, struct heap_graph *graph, enum search_mode mode,
                 enum block_state state)
{
    *search = (struct search){.graph = graph,
                              .blocks = graph->layout.blocks.list.items,
                              .mode = mode,
                              .state = state,
                              .queued = graph->held_count + graph->unproven_count,
                              .searched = graph->held_count + graph->unproven_count,
                              .reader.image = graph->image};
}

static void set_link(struct search *search, uint32_t block, struct link link, bool is_in_root)
{
    search->graph->links[block] = link;
    search->blocks[block].follows_root = is_in_root;
}

void search_enqueue(struct search *search, uint32_t block)
{
    search->blocks[block].state = search->state & 7;
    search->graph->order[search->queued++] = block;
}

void search_see_weakly(struct search *search, uint32_t block, struct link link, bool is_in_root)
{
    if (search->graph->links[block].parent != NO_BLOCK)
        return;
    set_link(search, block, link, is_in_root);
    ARRAY_PUSH(&search->weakly_seen, block);
}

static void take_pointer(struct search *search, const struct candidate *word, uint32_t block)
{
    if (is_weak_pointer(search->graph, block, word->address)) {
        if (search->mode == SEARCH_ALL)
            search_see_weakly(search, block, word->link, word->is_in_root);
    } else if (search->mode != SEARCH_LINKS) {
        set_link(search, block, word->link, word->is_in_root);
        search->blocks[block].has_exact_link = word->address == search->blocks[block].start;
        search_enqueue(search, block);
    } else if (word->link.parent != block) {
        search->graph->links[block] = word->link;
    }
}

static void look_up_batch(struct search *search)
{
    const struct block_table *table = &search->graph->layout.blocks;
    const struct candidate *end = search->batch + search->batch_count;
    for (const struct candidate *word = search->batch; word < end; word++) {
        /* In a list there is nothing else to do side by side. */
        if (search->batch_count < FETCH_AHEAD)
            __builtin_prefetch(reader_words(&search->reader, word->address, 0));
        __builtin_prefetch(&search->blocks[word->bucket[0]]);
        __builtin_prefetch(&search->blocks[word->bucket[1]]);
    }
    for (const struct candidate *word = search->batch; word < end; word++) {
        uint32_t block = blocks_find_in(table, word->bucket, word->address);
        if (block != NO_BLOCK && search->blocks[block].state == BLOCK_UNSEEN)
            take_pointer(search, word, block);
    }
    search->batch_count = 0;
}

static void search_words(struct search *search, const uint64_t *words, size_t count,
                         uint32_t parent, uint64_t first_word, bool is_in_root)
{
    const struct block_table *table = &search->graph->layout.blocks;
    const uint64_t mask = search->graph->address_mask;
    for (size_t i = 0; i < count; i++) {
        const uint64_t address = words[i] & mask;
        const uint32_t *bucket =
            blocks_may_hold(table, address) ? blocks_bucket(table, address) : NULL;
        if (!bucket)
            continue;
        __builtin_prefetch(bucket);
        search->batch[search->batch_count++] =
            (struct candidate){address, link_from(parent, first_word + i), is_in_root, bucket};
        if (search->batch_count == SEARCH_BATCH)
            look_up_batch(search);
    }
}

void search_root(struct search *search, uint32_t root, size_t first_word)
{
    const struct root *own = &search->graph->roots.items[root];
    search_words(search, own->words + first_word, own->count - first_word, root, first_word, true);
}

void search_block(struct search *search, uint32_t block)
{
    const struct scan_block *own = &search->blocks[block];
    for (struct stretch part = {.end = own->start};
         reader_next_stretch(&search->reader, block_end(own), &part);)
        search_words(search, part.words, stretch_count(&part), block,
                     (part.start - own->start) / WORD_SIZE, false);
}

/* A wide level of the search is read much faster in the order of its addresses. */
static void sort_level(struct search *search)
{
    const size_t words = search->graph->layout.blocks.list.count / 64 + 1;
    const uint32_t width = search->queued - search->searched;
    if (width < MIN_SORTED_LEVEL || width < words / 4)
        return;
    uint32_t *level = &search->graph->order[search->searched];
    AUTO_FREE uint64_t *bits = must_alloc(words, sizeof *bits);
    for (uint32_t i = 0; i < width; i++)
        bits[level[i] / 64] |= UINT64_C(1) << level[i] % 64;
    for (uint32_t i = 0; i < words; i++)
        for (uint64_t left = bits[i]; left; left &= left - 1)
            *level++ = i * 64 + (uint32_t)__builtin_ctzll(left);
}

static void search_level(struct search *search)
{
    for (const uint32_t end = search->queued; search->searched < end; search->searched++) {
        const uint32_t *next = &search->graph->order[search->searched];
        if (end - search->searched > 2 * FETCH_AHEAD) {
            __builtin_prefetch(&search->blocks[next[2 * FETCH_AHEAD]]);
            const struct scan_block *soon = &search->blocks[next[FETCH_AHEAD]];
            const uint64_t last = soon->start + MIN(soon->size, 128) - WORD_SIZE;
            __builtin_prefetch(reader_words(&search->reader, soon->start, 0));
            __builtin_prefetch(reader_words(&search->reader, last, 0));
        }
        search_block(search, *next);
    }
}

void search_finish(struct search *search)
{
    for (look_up_batch(search); search->searched < search->queued; look_up_batch(search)) {
        sort_level(search);
        search_level(search);
    }
}

void search_weakly_seen(struct search *search)
{
    for (size_t i = 0; i < search->weakly_seen.count; i++) {
        if (search->blocks[search->weakly_seen.items[i]].state == BLOCK_UNSEEN) {
            search_enqueue(search, search->weakly_seen.items[i]);
            search_finish(search);
        }
    }
    search->weakly_seen.count = 0;
}
