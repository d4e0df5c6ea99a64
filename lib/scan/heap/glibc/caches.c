/* Both kinds are lists, one for each size, linked through a block's first word. Since 2.32 that
 * word is mixed with its own address. A fast bin's links are to chunks, and a cache's to blocks. */
#include "scan/heap/glibc/caches.h"

#include "scan/heap/glibc/transit.h"
#include "scan/heap/threads.h"

#define SMALL_BIN_COUNT 64
#define MAX_CACHE_BINS 76
#define MAX_HIDDEN 4096      /* chunks of one list: having no mark, they could go round */
#define NEAR_ARENA_WORDS 3   /* a thread's pointers to its cache and its arena are neighbours */
#define IS_CACHED BLOCK_HELD /* a mark that lasts only until the block is removed */

/* A cache is a block with a count for each list, and then their heads. */
struct cache_format {
    unsigned bin_count, count_size;
};

/* Since 2.26, 2.30 and 2.42. */
static const struct cache_format formats[] = {{64, 1}, {64, 2}, {76, 2}};

struct lists {
    struct walk *walk;
    struct scan_block *blocks;
    ARRAY(uint32_t) found;             /* marked, in order */
    uint64_t mixed_links, plain_links; /* one release has only one kind */
};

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
    return lists->blocks[index].state != IS_CACHED &&
           belongs_in(bin, lists->blocks[index].size + WORD_SIZE);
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
        if (index == NO_BLOCK) {
            hidden++;
        } else {
            lists->blocks[index].state = IS_CACHED;
            ARRAY_PUSH(&lists->found, index);
        }
        link = read_word(&lists->walk->reader, start);
        uint64_t unmixed = link ^ start >> 12;
        if (unmixed == 0 || may_be_listed(lists, unmixed + offset, bin)) {
            link = unmixed;
            lists->mixed_links++;
        } else {
            lists->plain_links++;
        }
    }
    return true;
}

static uint64_t links_followed(const struct lists *lists)
{
    return lists->mixed_links + lists->plain_links;
}

static const struct cache_format *format_of(const struct scan_block *block)
{
    for (size_t i = 0; i < COUNT_OF(formats); i++)
        if (block->size ==
            ((formats[i].bin_count * (formats[i].count_size + WORD_SIZE)) | WORD_SIZE))
            return &formats[i];
    return NULL;
}

/* Follows a cache's lists, and says whether they end well. Plain links prove little, so with those
 * the counts must agree too, but for a chunk that is just coming or going. */
static bool follow_cache(struct lists *lists, uint64_t start, const struct cache_format *format)
{
    unsigned char counts[MAX_CACHE_BINS * 2];
    uint64_t heads[MAX_CACHE_BINS];
    const size_t counts_size = format->bin_count * format->count_size;
    if (!image_read(lists->walk->image, start, counts, counts_size) ||
        !image_read(lists->walk->image, start + counts_size, heads, format->bin_count * WORD_SIZE))
        return false;
    const uint64_t plain_before = lists->plain_links;
    bool counts_agree = true;
    for (unsigned bin = 0; bin < format->bin_count; bin++) {
        const uint64_t before = links_followed(lists);
        if (!follow(lists, heads[bin], 0, bin))
            return false;
        uint16_t count = 0;
        memcpy(&count, counts + bin * format->count_size, format->count_size);
        counts_agree &= count + 1U - (links_followed(lists) - before) <= 2;
    }
    return counts_agree || lists->plain_links == plain_before;
}

static void take_cache(struct lists *lists, uint32_t index, size_t first_found)
{
    struct heap_layout *layout = lists->walk->layout;
    for (size_t i = first_found; i < lists->found.count; i++)
        layout->cached_bytes += lists->blocks[lists->found.items[i]].size + WORD_SIZE;
    lists->blocks[index].state = IS_CACHED;
}

/* Looks for a thread's cache near its pointer to its arena. Returns whether a block of an unknown
 * size is there instead. */
static bool take_cache_near(struct lists *lists, uint64_t arena_pointer)
{
    struct walk *walk = lists->walk;
    bool has_stranger = false;
    for (uint64_t i = 0; i <= 2 * NEAR_ARENA_WORDS; i++) {
        uint64_t start =
            read_word(&walk->reader, arena_pointer + (i - NEAR_ARENA_WORDS) * WORD_SIZE);
        uint32_t index = blocks_find_start(&walk->layout->blocks, start);
        if (index == NO_BLOCK || lists->blocks[index].state == IS_CACHED)
            continue;
        const struct cache_format *format = format_of(&lists->blocks[index]);
        has_stranger |= !format;
        if (format) {
            const size_t first_found = lists->found.count;
            walk->broken_lists += !follow_cache(lists, start, format);
            take_cache(lists, index, first_found);
            return false;
        }
    }
    return has_stranger;
}

static bool take_threads_caches(struct lists *lists)
{
    const struct process_image *image = lists->walk->image;
    bool has_stranger = false;
    ARRAY_FOR_EACH(thread, &image->threads) {
        struct address_range tls = find_thread_areas(image, thread).variables;
        FOR_EACH_STRETCH(data, image, tls.start, tls.end)
            for (size_t i = 0; i < stretch_count(&data); i++)
                if (walk_arena_at(lists->walk, data.words[i]))
                    has_stranger |= take_cache_near(lists, data.start + i * WORD_SIZE);
    }
    return has_stranger;
}

/* A thread that is ending has let go of its cache, and a fork leaves those of other threads behind.
 * Such a cache is known by its shape, unless it is empty. */
static void try_as_cache(struct lists *lists, uint32_t index)
{
    const struct cache_format *format = format_of(&lists->blocks[index]);
    if (!format || lists->blocks[index].state == IS_CACHED)
        return;
    const struct lists before = *lists;
    if (follow_cache(lists, lists->blocks[index].start, format) &&
        lists->found.count > before.found.count &&
        (lists->plain_links == before.plain_links || lists->mixed_links == 0)) {
        take_cache(lists, index, before.found.count);
        return;
    }
    while (lists->found.count > before.found.count)
        lists->blocks[lists->found.items[--lists->found.count]].state = BLOCK_UNSEEN;
    lists->mixed_links = before.mixed_links;
    lists->plain_links = before.plain_links;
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
    struct lists lists = {.walk = walk, .blocks = table->list.items};
    bool has_stranger = take_threads_caches(&lists);
    ARRAY_FOR_EACH(arena, &walk->arenas)
        take_fast_bins(&lists, arena);
    for (uint32_t i = 0; i < table->list.count; i++)
        try_as_cache(&lists, i);
    walk->broken_lists += lists.mixed_links > 0 && lists.plain_links > 0;

    ARRAY_FOR_EACH(index, &lists.found)
        layout->free_bytes += lists.blocks[*index].size + WORD_SIZE;
    const size_t count_before = table->list.count;
    ARRAY_KEEP_IF(block, &table->list, block->state != IS_CACHED);
    layout->header_bytes -= (count_before - table->list.count) * WORD_SIZE;
    bool has_caches = count_before - table->list.count > lists.found.count;
    walk->has_unknown_cache = has_stranger && !has_caches;
    ARRAY_FREE(&lists.found);
    blocks_index(table);
}
