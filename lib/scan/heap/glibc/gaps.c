#include "scan/heap/glibc/gaps.h"

#define FREE_CHUNK_HEADER 48  /* with its links, which malloc_trim leaves alone */
#define USUAL_TOP (256 * KIB) /* at most, unless the thresholds have risen */
#define ARENAS_AFTER_CURE 2

struct gaps {
    struct walk *walk;
    struct slack *slack;
    const struct chunk_run *run;
    uint64_t free;    /* in that run */
    uint64_t waiting; /* of that, since the last block */
};

/* A gap that ends with the top is the top, which only the main arena can trim at will. */
static void add_gap(struct gaps *gaps, struct address_range gap)
{
    const struct process_image *image = gaps->walk->image;
    const struct arena *arena = gaps->run->arena;
    const struct address_range pages = {align_up(gap.start + FREE_CHUNK_HEADER, image->page_size),
                                        align_down(gap.end, image->page_size)};
    const uint64_t whole = pages.start < pages.end ? bytes_read_in(image, pages) : 0;
    const uint64_t rest =
        gap.end - gap.start - (pages.start < pages.end ? pages.end - pages.start : 0);
    const bool is_top = gap.start <= arena->top && arena->top < gap.end;
    gaps->slack->returnable += whole;
    gaps->slack->pinned += rest;
    gaps->slack->cures[CURE_RELEASE].bytes += is_top && !arena->is_main ? 0 : whole;
    if (is_top) {
        const uint64_t top = bytes_read_in(image, (struct address_range){arena->top, gap.end});
        gaps->slack->cures[CURE_THRESHOLD].bytes += top - MIN(top, USUAL_TOP);
    }
    gaps->free += whole + rest;
    gaps->waiting += whole + rest;
}

static void add_gaps_around_caches(struct gaps *gaps, struct address_range gap)
{
    const range_array *cached = &gaps->walk->cached;
    for (size_t i = ARRAY_COUNT_UP_TO(cached, end, gap.start);
         i < cached->count && cached->items[i].start < gap.end; i++) {
        if (gap.start < cached->items[i].start)
            add_gap(gaps, (struct address_range){gap.start, cached->items[i].start});
        gap.start = cached->items[i].end;
    }
    if (gap.start < gap.end)
        add_gap(gaps, gap);
}

/* The block after a gap keeps it from the top, where it would be given back. */
static void measure_run(struct gaps *gaps)
{
    struct heap_layout *layout = gaps->walk->layout;
    const struct address_range chunks = gaps->run->chunks;
    uint64_t at = chunks.start;
    for (uint32_t i = blocks_count_below(&layout->blocks, at); i < layout->blocks.list.count; i++) {
        const struct scan_block block = block_at(&layout->blocks, i);
        if (block.start >= chunks.end)
            break;
        if (UNLIKELY(at + CHUNK_HEADER < block.start)) {
            gaps->waiting = 0;
            add_gaps_around_caches(gaps, (struct address_range){at, block.start - CHUNK_HEADER});
            gaps->slack->cures[CURE_MOVE_PINS].bytes += gaps->waiting;
            heap_layout_add_pinning(layout, (struct address_range){block.start, block.start + 1},
                                    gaps->waiting);
        }
        at = block_end(block) - WORD_SIZE;
    }
    add_gaps_around_caches(gaps, (struct address_range){at, chunks.end});
}

/* Fewer arenas would still have as much free as the fullest have now. */
static uint64_t free_in_lesser_arenas(struct slack *slack)
{
    slack_settle(slack, UINT64_MAX);
    uint64_t bytes = 0;
    for (size_t i = ARENAS_AFTER_CURE; i < slack->places.count; i++)
        bytes += slack->places.items[i].bytes;
    return bytes;
}

void measure_gaps(struct walk *walk)
{
    struct slack *slack = &walk->layout->slack;
    if (walk->layout->blocks.unlisted.blocks > 0) {
        slack->is_known = false;
        return;
    }
    ranges_merge(&walk->cached);
    slack->cached = walk->cached_bytes;
    ARRAY_FOR_EACH(run, &walk->runs) {
        struct gaps gaps = {walk, slack, .run = run};
        measure_run(&gaps);
        slack_add_place(
            slack, (struct slack_place){0, (uint64_t)(run->arena - walk->arenas.items), gaps.free});
    }
    slack->cures[CURE_RELEASE].action = "malloc_trim(0)";
    slack->cures[CURE_THRESHOLD].action = "MALLOC_MMAP_THRESHOLD_=131072";
    slack->cures[CURE_FEWER_ARENAS] =
        (struct cure){"MALLOC_ARENA_MAX=2", free_in_lesser_arenas(slack)};
}
