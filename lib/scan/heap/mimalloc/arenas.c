#include "scan/heap/mimalloc/arenas.h"

#include "scan/heap/mimalloc/pages.h"

#define RECORD_WORDS (LARGEST_RECORD / WORD_SIZE)
#define NOT_IN_KIND UINT64_C(0x00fefefefffffff8) /* a small number, then three flags */
#define LEAST_KIND 3                             /* the others have no address */
#define FARTHEST_ARENA (16 * MIB)                /* its record, from its first slice */

/* Slices of an arena, or memory from the kernel. */
struct origin {
    uint64_t base; /* the arena's record, or the first address */
    union {
        struct {
            uint32_t first_slice, slice_count;
        };
        uint64_t size;
    };
    uint64_t kind;
};

static const struct release {
    struct page_format format;
    uint8_t origin;
    uint8_t start, start_size;
    uint8_t start_unit; /* of its distance from the record; 0 if it is an address */
} releases[] = {
    {{8, 24, 32, 16, 18, 20, 40}, 96, 48, 8, 0},   /* 3.0 to 3.3 */
    {{8, 24, 32, 16, 18, 20, 40}, 88, 48, 4, 8},   /* 3.4.1 */
    {{8, 24, 32, 16, 18, 20, 40}, 88, 48, 4, 16},  /* later ones of 3.4 */
    {{16, 32, 64, 24, 56, 58, 40}, 104, 48, 8, 1}, /* 3.5 */
    {{16, 24, 64, 40, 56, 58, 32}, 104, 48, 8, 1}, /* 3.6 */
};

struct arena {
    uint64_t record, start;
    uint64_t first_page; /* its own tables end there */
};

struct search {
    struct slab_walk *walk;
    ARRAY(struct arena) arenas;
    struct number_set records; /* of those */
    bool has_page;
};

static bool is_origin(uint64_t base, uint64_t size, uint64_t kind)
{
    return (kind & NOT_IN_KIND) == 0 && kind % 8 >= LEAST_KIND && base % PAGE == 0 && base > 0 &&
           size > 0;
}

void keep_arenas_records(struct raw_part *raw)
{
    const uint64_t *words = raw->words;
    for (size_t mask = 0; mask < raw->size / WORD_SIZE / MASK_WORDS; mask++) {
        for (uint64_t left = raw->kept[mask]; left; left &= left - 1) {
            const size_t i = mask * MASK_WORDS + (size_t)__builtin_ctzll(left);
            if (UNLIKELY(words[i] % PAGE == 0 && is_origin(words[i], words[i + 1], words[i + 2])))
                raw_keep_all(raw, i - MIN(i, RECORD_WORDS), MIN(i, RECORD_WORDS) + 3);
        }
    }
}

static void note_arena(struct search *search, uint64_t record, uint64_t start, uint64_t page)
{
    const uint32_t id = number_set_intern(&search->records, record);
    if (id == search->arenas.count)
        ARRAY_PUSH(&search->arenas, (struct arena){record, start, page});
    search->arenas.items[id].first_page = MIN(search->arenas.items[id].first_page, page);
}

/* Its first block is in its first slice. */
static bool is_in_arena(struct search *search, struct origin origin, struct page *page)
{
    const uint64_t first = align_down(page->start, SLICE_SIZE);
    const uint64_t arena = first - origin.first_slice * SLICE_SIZE;
    page->slices = (struct address_range){first, first + origin.slice_count * SLICE_SIZE};
    if (origin.base - arena >= FARTHEST_ARENA || !page_makes_sense(page))
        return false;
    note_arena(search, origin.base, arena, first);
    return true;
}

static bool is_on_its_own(struct origin origin, struct page *page)
{
    page->slices = (struct address_range){origin.base, origin.base + origin.size};
    return origin.size % PAGE == 0 && page_makes_sense(page);
}

static bool try_release(struct search *search, const struct release *release, uint64_t at,
                        struct origin origin)
{
    struct page page = {.place = at - release->origin, .format = &release->format};
    read_bytes(&search->walk->reader, page.place, page.record, release->origin);
    const uint64_t start = page_member(&page, release->start, release->start_size);
    page.start = release->start_unit ? page.place + start * release->start_unit : start;
    page.block_size = page_member(&page, release->format.block_size, WORD_SIZE);
    if (!is_in_arena(search, origin, &page) && !is_on_its_own(origin, &page))
        return false;
    add_page(search->walk, &page);
    return true;
}

/* Slices that have their own origin in them, and are no page, have other things of mimalloc's, or
 * are a page whose record is being written, is damaged, or is old and half overwritten. */
static void try_origin(struct search *search, uint64_t at, struct origin origin)
{
    for (size_t i = 0; i < COUNT_OF(releases); i++) {
        if (try_release(search, &releases[i], at, origin)) {
            search->has_page = true;
            return;
        }
    }
    const uint64_t slice = align_down(at, SLICE_SIZE);
    if (origin.base - (slice - origin.first_slice * SLICE_SIZE) < FARTHEST_ARENA)
        ARRAY_PUSH(&search->walk->holes,
                   (struct address_range){slice, slice + origin.slice_count * SLICE_SIZE});
}

/* Its record begins with its own origin. One that the program gave it has none, and stays its. */
static void add_arena(struct slab_walk *walk, const struct arena *arena)
{
    struct origin origin;
    read_bytes(&walk->reader, arena->record, &origin, sizeof origin);
    const uint64_t end = origin.base + origin.size;
    if (!is_origin(origin.base, origin.size, origin.kind) || origin.base > arena->start ||
        end <= arena->first_page || !image_region_at(walk->image, end - 1))
        return;
    ARRAY_PUSH(&walk->pools, (struct address_range){arena->start, end});
    ARRAY_PUSH(&walk->books, (struct address_range){arena->start, arena->first_page});
}

/* It points to each page's record, which may lie just past the end of another page's last block. */
static void claim_page_map(struct slab_walk *walk)
{
    AUTO_FREE range_array rest = slabs_other_memory(walk);
    struct word_reader reader = {.image = walk->image};
    ARRAY_FOR_EACH(range, &rest) {
        FOR_EACH_KEPT_WORD(at, &reader, range->start, range->end) {
            const uint64_t word = read_word(&reader, at);
            const size_t before =
                word % SLICE_SIZE == 0 ? ARRAY_COUNT_UP_TO(&walk->slabs, pages.start, word) : 0;
            if (before > 0 && walk->slabs.items[before - 1].record == word)
                ranges_extend(&walk->books, (struct address_range){at, at + WORD_SIZE});
        }
    }
}

const char *take_arenas(struct slab_walk *walk)
{
    struct search search = {.walk = walk};
    struct word_reader reader = {.image = walk->image};
    FOR_EACH_KEPT_WORD(at, &reader, 0, UINT64_MAX) {
        if (read_word(&reader, at) % PAGE != 0)
            continue;
        struct origin origin;
        if (read_bytes(&reader, at, &origin, sizeof origin) &&
            is_origin(origin.base, origin.size, origin.kind))
            try_origin(&search, at, origin);
    }
    ARRAY_FOR_EACH(arena, &search.arenas)
        add_arena(walk, arena);
    ARRAY_FREE(&search.arenas);
    number_set_deinit(&search.records);
    slabs_sort(walk);
    if (search.has_page)
        claim_page_map(walk);
    return search.has_page ? "MIMALLOC_PURGE_DELAY=0" : NULL;
}
