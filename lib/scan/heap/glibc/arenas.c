/* An arena has had the same tail in every release, so its fields are counted from `top`. What comes
 * before that differs, and is learnt from where the ring of arenas points. */
#include "scan/heap/glibc/arenas.h"

#define BIN_COUNT 127
#define MAX_ARENAS 65536
#define MAX_HEAP_INFO 64
#define DEFAULT_MAPPING_LIMIT 65536
#define NOT_CONTIGUOUS (UINT64_C(2) << 32) /* in the first word, after the lock */
#define SETTINGS_REACH (64 * KIB)          /* they lie near the main arena */

struct arena_tail {
    uint64_t top, last_remainder;
    uint64_t bins[BIN_COUNT][2];
    uint64_t bin_map[2];
    uint64_t next, next_free;
    uint64_t counts[3]; /* of threads (since 2.23), of bytes, and the most bytes ever */
};

struct mapping_counts {
    uint32_t now, limit, most, has_fixed_threshold;
};

/* The middle of `struct malloc_par`. */
struct settings {
    uint32_t counts[6]; /* mapping_counts are the last four, or since 2.35 one earlier */
    uint64_t mapped_bytes, most_mapped_bytes;
    uint64_t first_break;
};

/* How far into an arena `top` is: since 2.27, before that, and since 2.43 without fast bins. */
static const uint64_t top_offsets[] = {96, 88, 8};

/* Only a main arena lies anywhere else than just inside a heap. */
static bool may_be_other_arena(uint64_t address)
{
    return address >= HEAP_ALIGNMENT && address % HEAP_ALIGNMENT - 1 < MAX_HEAP_INFO &&
           address % CHUNK_ALIGNMENT == 0;
}

static bool read_arena(struct walk *walk, uint64_t start, uint64_t top_offset, struct arena *arena,
                       uint64_t *next)
{
    struct arena_tail tail;
    uint64_t first_word;
    if (!read_known_word(&walk->reader, start, &first_word) ||
        !read_bytes(&walk->reader, start + top_offset, &tail, sizeof tail))
        return false;
    bool counts_threads = top_offset != top_offsets[1] || tail.counts[0] < 32 * KIB;
    *arena = (struct arena){
        .start = start,
        .end = start + top_offset + sizeof tail - (counts_threads ? 0 : WORD_SIZE),
        .fast_bins = top_offset > FAST_BIN_COUNT * WORD_SIZE
                         ? start + top_offset - FAST_BIN_COUNT * WORD_SIZE
                         : 0,
        .top = tail.top,
        .system_bytes = tail.counts[counts_threads],
        .is_contiguous = !(first_word & NOT_CONTIGUOUS),
    };
    *next = tail.next;
    /* No size belongs in the last bin, so it points to itself once the arena is in use. */
    uint64_t last_bin = start + top_offset + offsetof(struct arena_tail, bins[BIN_COUNT - 2]);
    if (tail.top == 0)
        return tail.next == start && tail.counts[0] <= 1 && tail.counts[1] == 0;
    for (size_t i = 0; i < BIN_COUNT; i++)
        if (tail.bins[i][0] == 0 && tail.bins[i][1] == 0)
            return false;
    return tail.bins[BIN_COUNT - 1][0] == last_bin && tail.bins[BIN_COUNT - 1][1] == last_bin;
}

/* Adds the arenas of the ring, if one that starts at `start` comes back to it. */
static bool add_ring(struct walk *walk, uint64_t start, uint64_t top_offset)
{
    const size_t before = walk->arenas.count;
    uint64_t at = start;
    uint64_t lap_mark = 0; /* moves on at each power of two, to notice a circle */
    for (struct arena arena;
         walk->arenas.count < MAX_ARENAS && read_arena(walk, at, top_offset, &arena, &at);) {
        arena.is_main = arena.start == start;
        ARRAY_PUSH(&walk->arenas, arena);
        if (at == start)
            return true;
        if (at == lap_mark || !may_be_other_arena(at))
            break;
        if (__builtin_popcountll(walk->arenas.count - before) == 1)
            lap_mark = at;
    }
    walk->arenas.count = before;
    return false;
}

/* `most` lags behind while threads are mapping. To set the limit also fixes the threshold. */
static bool read_counts(const struct settings *settings, struct mapping_counts *counts)
{
    for (size_t first = 2; first > 0; first--) {
        memcpy(counts, &settings->counts[first], sizeof *counts);
        if (counts->now <= counts->most + UINT64_C(64) && counts->has_fixed_threshold <= 1 &&
            (counts->limit == DEFAULT_MAPPING_LIMIT || counts->has_fixed_threshold))
            return true;
    }
    return false;
}

static bool are_settings(struct walk *walk, const struct settings *settings,
                         const struct arena *arena, struct mapping_counts *counts)
{
    if (!read_counts(settings, counts) ||
        (settings->mapped_bytes | settings->most_mapped_bytes) % CHUNK_ALIGNMENT != 0)
        return false;
    if (arena->system_bytes == 0)
        return settings->first_break == 0 && counts->limit == DEFAULT_MAPPING_LIMIT;
    const struct image_region *region = image_region_at(walk->image, settings->first_break);
    if (!region || region->file)
        return false;
    if (arena->is_contiguous && arena->top - settings->first_break > arena->system_bytes)
        return false;
    uint64_t head = chunk_head(walk, align_up(settings->first_break, CHUNK_ALIGNMENT));
    return counts->limit == DEFAULT_MAPPING_LIMIT || (head & ALL_FLAGS) == PREVIOUS_IN_USE;
}

static uint64_t start_by_size(struct walk *walk, const struct arena *arena)
{
    const uint64_t end = arena->top + size_in(chunk_head(walk, arena->top));
    return arena->is_contiguous && arena->system_bytes > 0
               ? align_up(end - arena->system_bytes, CHUNK_ALIGNMENT)
               : 0;
}

/* Other variables can pass for settings with a changed limit, as the size of the processor's cache
 * does once a heap has that address. So the nearest of those serves only for want of better. */
static bool find_settings(struct walk *walk, const struct arena *arena, struct settings *found,
                          struct mapping_counts *found_counts)
{
    bool has_any = false;
    for (uint64_t i = 0; i < 2 * SETTINGS_REACH / WORD_SIZE; i++) {
        struct settings settings;
        struct mapping_counts counts;
        const uint64_t distance = i / 2 * WORD_SIZE;
        const uint64_t at =
            i % 2 ? arena->end + distance : arena->start - sizeof settings - distance;
        if (!read_bytes(&walk->reader, at, &settings, sizeof settings) ||
            !are_settings(walk, &settings, arena, &counts))
            continue;
        const bool is_sure =
            counts.limit == DEFAULT_MAPPING_LIMIT ||
            align_up(settings.first_break, CHUNK_ALIGNMENT) == start_by_size(walk, arena);
        if (is_sure || !has_any) {
            *found = settings;
            *found_counts = counts;
        }
        if (is_sure)
            return true;
        has_any = true;
    }
    return has_any;
}

/* Returns whether it is an arena at all. */
static bool read_settings(struct walk *walk, struct arena *arena)
{
    struct settings settings = {0};
    struct mapping_counts counts = {0};
    if (find_settings(walk, arena, &settings, &counts)) {
        arena->first_chunk = align_up(settings.first_break, CHUNK_ALIGNMENT);
        walk->mapped_count += counts.now;
        walk->mapped_bytes = saturating_add(walk->mapped_bytes, settings.mapped_bytes);
        return true;
    }
    /* One that was never used is only zeros and a pointer, as in many a structure. */
    if (arena->top == 0)
        return false;
    walk->knows_mapped = false;
    arena->first_chunk = start_by_size(walk, arena);
    return true;
}

/* Takes the word at `at` for the `next` of a main arena. */
static bool try_main_arena(struct walk *walk, uint64_t at, uint64_t next)
{
    const uint64_t top_at = at - offsetof(struct arena_tail, next);
    const size_t main = walk->arenas.count;
    for (size_t i = 0; i < COUNT_OF(top_offsets); i++) {
        uint64_t start = top_at - top_offsets[i];
        if ((next == start || may_be_other_arena(next)) && add_ring(walk, start, top_offsets[i])) {
            if (read_settings(walk, &walk->arenas.items[main]))
                return true;
            walk->arenas.count = main;
        }
    }
    return false;
}

static int compare_arenas(const void *left, const void *right)
{
    return COMPARE(((const struct arena *)left)->start, ((const struct arena *)right)->start);
}

void find_arenas(struct walk *walk)
{
    struct word_reader data = {.image = walk->image};
    size_t found = 0;
    walk->knows_mapped = true;
    ARRAY_FOR_EACH(region, &walk->image->regions) {
        if (!region->file || !region->is_writable || region->is_shared)
            continue;
        FOR_EACH_WORD(at, walk->image, region->start, region->end)
            found += found < MAX_MAIN_ARENAS && try_main_arena(walk, at, read_word(&data, at));
    }
    ARRAY_SORT(&walk->arenas, compare_arenas);
    ARRAY_FOR_EACH(arena, &walk->arenas)
        if (arena->is_main)
            walk->mains[walk->main_count++] = arena;
}
