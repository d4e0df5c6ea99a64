#include "process/image/live/pagemap.h"

#include "base/io/parallel.h"

#include <errno.h>
#include <sys/ioctl.h>
#include <unistd.h>

#define LEAST_SLICE (16 * MIB) /* of a region, for one core */
#define MOST_SLICES 16

/* The kernel's PAGEMAP_SCAN, which older headers lack. */
struct page_search {
    uint64_t size, flags, start, end, walk_end, results, result_count, max_pages;
    uint64_t inverted, all_of, any_of, reported;
};
#define SEARCH_PAGES _IOWR('f', 16, struct page_search)
enum {
    SEARCH_PRESENT = 1 << 3,
    SEARCH_SWAPPED = 1 << 4
};

/* The first page at or after `start` that may be in use. Entries alone would take seconds for each
 * terabyte of nothing. */
static uint64_t skip_hole(struct pagemap *pagemap, uint64_t start, uint64_t end)
{
    struct {
        uint64_t start, end, kinds;
    } found = {0};
    struct page_search search = {.size = sizeof search,
                                 .start = start,
                                 .end = end,
                                 .results = (uintptr_t)&found,
                                 .result_count = 1,
                                 .max_pages = 1,
                                 .any_of = SEARCH_PRESENT | SEARCH_SWAPPED,
                                 .reported = SEARCH_PRESENT};
    int count = pagemap->cannot_skip_holes ? -1 : ioctl(pagemap->descriptor, SEARCH_PAGES, &search);
    pagemap->cannot_skip_holes = count < 0;
    return count < 0 ? start : count > 0 ? found.start : end;
}

static bool is_wanted(const struct image_region *region, uint64_t entry)
{
    if (entry & ENTRY_FILE && !region->is_shared)
        return false;
    /* In a region with nothing in swap, "swapped" is a page that the kernel is just moving. */
    return entry & ENTRY_PRESENT ||
           (entry & ENTRY_SWAPPED && !(entry & ENTRY_GUARD) && region->rest != REST_MISSING);
}

static int list_pages(struct pagemap *pagemap, const struct image_region *region, uint32_t index,
                      struct address_range range, piece_array *pieces)
{
    const uint64_t page_size = pagemap->page_size;
    uint64_t entries[1024];
    for (uint64_t at = range.start; at < range.end;) {
        size_t count = MIN(COUNT_OF(entries), (range.end - at) / page_size);
        ssize_t size = pread(pagemap->descriptor, entries, count * sizeof *entries,
                             (off_t)(at / page_size * sizeof *entries));
        if (size != (ssize_t)(count * sizeof *entries))
            return size < 0 ? errno : ESRCH;
        if (time_now() > pagemap->deadline)
            return ETIME;

        for (size_t i = 0; i < count; i++, at += page_size) {
            bool is_plain = region->is_readable && entries[i] & (ENTRY_EXCLUSIVE | ENTRY_FILE);
            if (is_wanted(region, entries[i]))
                pieces_add(pieces, (struct address_range){at, at + page_size}, index,
                           is_plain ? PIECE_IS_PLAIN : PIECE_IS_IN_SOURCE);
        }
        if (at < range.end && !(entries[count - 1] & (ENTRY_PRESENT | ENTRY_SWAPPED)))
            at = skip_hole(pagemap, at, range.end);
    }
    return 0;
}

struct slices {
    struct pagemap *pagemap;
    const struct image_region *region;
    uint32_t index;
    size_t count;
    piece_array pieces[MOST_SLICES];
    _Atomic int failure;
};

static void list_slice(void *context, size_t nth)
{
    struct slices *slices = context;
    const struct image_region *region = slices->region;
    const uint64_t size = align_up((region->end - region->start) / slices->count + 1, PART_SIZE);
    const struct address_range range = {MIN(region->start + nth * size, region->end),
                                        MIN(region->start + (nth + 1) * size, region->end)};
    const int code =
        list_pages(slices->pagemap, region, slices->index, range, &slices->pieces[nth]);
    if (code)
        slices->failure = code;
}

int pagemap_add_pieces(struct pagemap *pagemap, const struct image_region *region, uint32_t index,
                       piece_array *pieces)
{
    struct slices slices = {pagemap, region, index,
                            .count = MAX(MIN(region->resident / LEAST_SLICE, MOST_SLICES), 1)};
    run_in_parallel(slices.count, list_slice, &slices);
    for (size_t i = 0; i < slices.count; i++)
        ARRAY_FREE_EACH(piece, &slices.pieces[i],
                        pieces_add(pieces,
                                   (struct address_range){piece->start, piece->start + piece->size},
                                   index, piece->source));
    return slices.failure;
}
