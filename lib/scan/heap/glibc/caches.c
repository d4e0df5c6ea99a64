/* Both kinds are lists, one for each size, linked through a block's first word. Since 2.32 that
 * word is mixed with its own address. A fast bin's links are to chunks, and a cache's to blocks. */
#include "scan/heap/glibc/caches.h"

#include "scan/heap/common/threads.h"
#include "scan/heap/glibc/keys.h"
#include "scan/heap/glibc/transit.h"

#define SMALL_BIN_COUNT 64
#define MAX_CACHE_BINS 76
#define MAX_HIDDEN 4096 /* chunks of one list: having no mark, they could go round */
#define NEAR_ARENA_WORDS \
    3 /* up to 2.41 a thread's pointers to its cache and its arena are neighbours */
#define MAX_SPARE_BYTES 32 /* malloc leaves no rest of 16, and 2.43 may ask for 16 too many */
/* A cache is a block with a count for each list, and then their heads. */
struct cache_format {
    unsigned bin_count, count_size;
    bool counts_room; /* what a list could still take, instead of what it has */
};

/* Since 2.26, 2.30 and 2.42. */
static const struct cache_format formats[] = {{64, 1, false}, {64, 2, false}, {76, 2, true}};

struct lists {
    struct walk *walk;
    const struct block_table *blocks;
    bool *is_cached;
    struct cache_keys keys;
    uint64_t cache_count;
    ARRAY(uint32_t) found;             /* marked, in order */
    uint64_t mixed_links, plain_links; /* one release has only one kind */
};

static uint64_t chunk_size_of(const struct lists *lists, uint32_t index)
{
    return block_at(lists->blocks, index).size + WORD_SIZE;
}

static bool belongs_in(unsigned bin, uint64_t chunk_size)
{
    uint64_t wanted = MIN_CHUNK + MIN(bin, SMALL_BIN_COUNT) * CHUNK_ALIGNMENT;
    return chunk_size == wanted || (bin >= SMALL_BIN_COUNT && chunk_size > wanted);
}

/* Around a chunk that a thread is splitting, the walk may have taken several for one. The others
 * are hidden: no block starts with them. */
static bool may_be_listed(const struct lists *lists, uint64_t start, unsigned bin)
{
    struct walk *walk = lists->walk;
    const uint32_t index = blocks_find_start(&walk->layout->blocks, start);
    if (index == NO_BLOCK)
        return start % CHUNK_ALIGNMENT == 0 &&
               belongs_in(bin, size_in(chunk_head(walk, start - CHUNK_HEADER))) &&
               is_in_transit(walk, start);
    return !lists->is_cached[index] && belongs_in(bin, chunk_size_of(lists, index));
}

/* Marks the list's blocks, and says whether it ends well. `offset` leads from a link to its block.
 */
static bool follow(struct lists *lists, uint64_t link, uint64_t offset, unsigned bin)
{
    for (unsigned hidden = 0; link != 0;) {
        const uint64_t start = link + offset;
        if (!may_be_listed(lists, start, bin) || hidden == MAX_HIDDEN)
            return false;
        const uint32_t index = blocks_find_start(&lists->walk->layout->blocks, start);
        link = read_word(&lists->walk->reader, start);
        const uint64_t unmixed = unmix_link(link, start);
        const bool is_mixed = unmixed == 0 || (unmixed + offset != start &&
                                               may_be_listed(lists, unmixed + offset, bin));
        /* It may be in use by now, and begin a list of the program's. */
        if (!is_mixed && lists->walk->is_changing)
            return false;
        if (index == NO_BLOCK) {
            hidden++;
        } else {
            lists->is_cached[index] = true;
            ARRAY_PUSH(&lists->found, index);
        }
        link = is_mixed ? unmixed : link;
        ++*(is_mixed ? &lists->mixed_links : &lists->plain_links);
    }
    return true;
}

static uint64_t links_followed(const struct lists *lists)
{
    return lists->mixed_links + lists->plain_links;
}

static const struct cache_format *format_of(const struct lists *lists, uint32_t index)
{
    if (index == NO_BLOCK || lists->is_cached[index])
        return NULL;
    for (size_t i = 0; i < COUNT_OF(formats); i++) {
        const uint64_t size = formats[i].bin_count * (formats[i].count_size + WORD_SIZE);
        if (block_at(lists->blocks, index).size - (size | WORD_SIZE) <= MAX_SPARE_BYTES)
            return &formats[i];
    }
    return NULL;
}

enum cache_look {
    CACHE_BROKEN,
    CACHE_UNPROVEN, /* its lists end well, as they would in any block of zeros */
    CACHE_COUNTED,  /* and its counts, not all of them zero, agree with them */
};

static enum cache_look follow_cache(struct lists *lists, uint64_t start,
                                    const struct cache_format *format)
{
    unsigned char counts[MAX_CACHE_BINS * 2];
    uint64_t heads[MAX_CACHE_BINS];
    const size_t counts_size = format->bin_count * format->count_size;
    if (!read_bytes(&lists->walk->reader, start, counts, counts_size) ||
        !read_bytes(&lists->walk->reader, start + counts_size, heads,
                    format->bin_count * WORD_SIZE))
        return CACHE_BROKEN;
    bool counts_agree = true;
    uint64_t capacity = 0;
    uint64_t sum = 0;
    for (unsigned bin = 0; bin < format->bin_count; bin++) {
        const uint64_t before = links_followed(lists);
        if (!follow(lists, heads[bin], 0, bin))
            return CACHE_BROKEN;
        const uint64_t length = links_followed(lists) - before;
        uint16_t count = 0;
        memcpy(&count, counts + bin * format->count_size, format->count_size);
        capacity = bin == 0 ? count + length : capacity;
        counts_agree &= count == (format->counts_room ? capacity - length : length);
        sum += count + length;
    }
    return counts_agree && sum > 0 ? CACHE_COUNTED : CACHE_UNPROVEN;
}

static void add_cached(struct lists *lists, uint32_t index)
{
    const uint64_t chunk = block_at(lists->blocks, index).start - CHUNK_HEADER;
    ARRAY_PUSH(&lists->walk->cached,
               (struct address_range){chunk, chunk + chunk_size_of(lists, index)});
}

static void take_cache(struct lists *lists, uint32_t index, const struct lists *before)
{
    for (size_t i = before->found.count; i < lists->found.count; i++) {
        lists->walk->cached_bytes += chunk_size_of(lists, lists->found.items[i]);
        add_cached(lists, lists->found.items[i]);
    }
    add_cached(lists, index);
    lists->is_cached[index] = true;
    lists->cache_count++;
}

static void go_back(struct lists *lists, const struct lists *before)
{
    while (lists->found.count > before->found.count)
        lists->is_cached[lists->found.items[--lists->found.count]] = false;
    lists->mixed_links = before->mixed_links;
    lists->plain_links = before->plain_links;
}

/* Whether a chunk that was found since then bears a key, which up to 2.33 is the cache's address.
 */
static bool has_found_key(struct lists *lists, const struct lists *before, uint64_t cache)
{
    for (size_t i = before->found.count; i < lists->found.count; i++) {
        const uint64_t key = read_key(lists->walk, lists->found.items[i]);
        if (key == cache || number_set_find(&lists->keys.values, key) != NO_ID)
            return true;
    }
    return false;
}

static bool is_at_work_in(const struct image_thread *thread, struct scan_block block)
{
    ARRAY_FOR_EACH(word, &thread->registers)
        if (block.start <= *word && *word <= block_end(block))
            return thread->system_call == UINT64_MAX;
    return false;
}

/* A thread points to its new cache before it clears it. */
static void take_own_cache(struct lists *lists, const struct image_thread *thread, uint32_t index,
                           const struct cache_format *format)
{
    const uint64_t start = block_at(lists->blocks, index).start;
    const struct lists before = *lists;
    const bool is_broken = follow_cache(lists, start, format) == CACHE_BROKEN;
    if (is_broken && is_at_work_in(thread, block_at(lists->blocks, index)) &&
        !has_found_key(lists, &before, start)) {
        go_back(lists, &before);
        return;
    }
    lists->walk->broken_lists += is_broken;
    take_cache(lists, index, &before);
}

/* Looks for a thread's cache near its pointer to its arena. */
static void take_cache_near(struct lists *lists, const struct image_thread *thread,
                            uint64_t arena_pointer)
{
    struct walk *walk = lists->walk;
    for (uint64_t i = 0; i <= 2 * NEAR_ARENA_WORDS; i++) {
        uint64_t start =
            read_word(&walk->reader, arena_pointer + (i - NEAR_ARENA_WORDS) * WORD_SIZE);
        uint32_t index = blocks_find_start(&walk->layout->blocks, start);
        const struct cache_format *format = format_of(lists, index);
        if (format) {
            take_own_cache(lists, thread, index, format);
            return;
        }
    }
}

static void take_threads_caches(struct lists *lists)
{
    const struct process_image *image = lists->walk->image;
    ARRAY_FOR_EACH(thread, &image->threads) {
        struct address_range tls = find_thread_areas(image, thread).variables;
        FOR_EACH_WORD(at, image, tls.start, tls.end)
            if (walk_arena_at(lists->walk, read_word(&lists->walk->reader, at)))
                take_cache_near(lists, thread, at);
    }
}

/* No pointer leads to the cache of a thread whose TLS is unknown, that is ending, or that a fork
 * has left behind. The counts are stale in one that is being changed or emptied. With mixed links
 * a key then tells it from a table of the program's, and with plain ones it may stay a block. */
static void try_as_cache(struct lists *lists, uint32_t index, bool may_be_plain)
{
    const struct cache_format *format = format_of(lists, index);
    if (!format)
        return;
    const uint64_t start = block_at(lists->blocks, index).start;
    const struct lists before = *lists;
    const enum cache_look look = follow_cache(lists, start, format);
    const bool is_plain = lists->plain_links > before.plain_links;
    if (is_plain ? may_be_plain && look == CACHE_COUNTED
                 : look == CACHE_COUNTED ||
                       (look == CACHE_UNPROVEN && has_found_key(lists, &before, start)))
        take_cache(lists, index, &before);
    else
        go_back(lists, &before);
}

/* Plain links prove little, so they count only where there is no mixed one. */
static void take_caches_by_shape(struct lists *lists)
{
    const size_t count = lists->walk->layout->blocks.list.count;
    for (int may_be_plain = 0; may_be_plain <= (lists->mixed_links == 0); may_be_plain++)
        for (uint32_t i = 0; i < count; i++)
            if (has_size_of_cache(chunk_size_of(lists, i)))
                try_as_cache(lists, i, may_be_plain);
}

/* A block that still looks cached may be so, in a cache that was not understood. Or it is in use
 * and was never written. Either way it must not be called lost. */
static void hold_keyed_blocks(struct lists *lists)
{
    ARRAY_FOR_EACH(index, &lists->keys.bearers) {
        if (lists->is_cached[*index])
            continue;
        const uint64_t start = block_at(lists->blocks, *index).start;
        const uint64_t chunk = start - CHUNK_HEADER;
        add_in_transit(lists->walk, chunk, chunk + 1, 0);
        /* The end of a list proves no cache: an ending thread leaves keys in fast bins. */
        const uint64_t next = unmix_link(read_word(&lists->walk->reader, start), start);
        lists->walk->has_unknown_cache |= lists->cache_count == 0 && next != 0;
    }
}

static void take_fast_bins(struct lists *lists, const struct arena *arena)
{
    for (unsigned bin = 0; bin < FAST_BIN_COUNT && arena->fast_bins; bin++) {
        uint64_t head = read_word(&lists->walk->reader, arena->fast_bins + bin * WORD_SIZE);
        lists->walk->broken_lists += !follow(lists, head, CHUNK_HEADER, bin);
    }
}

void remove_cached_chunks(struct walk *walk)
{
    struct heap_layout *layout = walk->layout;
    struct block_table *table = &layout->blocks;
    AUTO_FREE bool *is_cached = must_alloc(table->list.count, sizeof *is_cached);
    struct lists lists = {walk, table, is_cached, .keys = find_cache_keys(walk)};
    take_threads_caches(&lists);
    ARRAY_FOR_EACH(arena, &walk->arenas)
        take_fast_bins(&lists, arena);
    take_caches_by_shape(&lists);
    hold_keyed_blocks(&lists);
    walk->broken_lists += lists.mixed_links > 0 && lists.plain_links > 0;

    ARRAY_FOR_EACH(index, &lists.found)
        layout->free_bytes += chunk_size_of(&lists, *index);
    ARRAY_KEEP_IF(entry, &table->list, !is_cached[entry - table->list.items]);
    cache_keys_deinit(&lists.keys);
    ARRAY_FREE(&lists.found);
    blocks_index(table);
}
