#include "scan/heap/tcmalloc/variables.h"

#define LARGEST_CLASS (256 * KIB)
#define FEWEST_CLASSES 40
#define ADDRESS_BITS 48
#define LEAST_PAGE_SHIFT 12
#define MOST_PAGE_SHIFT 18

/* They rise from 0, 8 and 16 in small steps. */
static bool read_sizes(struct word_reader *reader, uint64_t at, struct tcmalloc_variables *found)
{
    uint32_t *sizes = found->sizes;
    read_bytes(reader, at, sizes, sizeof found->sizes);
    uint32_t count = 3;
    while (count < MOST_CLASSES && sizes[count] % WORD_SIZE == 0 &&
           sizes[count] > sizes[count - 1] && sizes[count] <= 2 * sizes[count - 1])
        count++;
    found->class_count = count;
    return sizes[0] == 0 && sizes[1] == 8 && sizes[2] == 16 && count >= FEWEST_CLASSES &&
           sizes[count - 1] == LARGEST_CLASS;
}

uint64_t find_class_sizes(const struct process_image *image, struct address_range range,
                          struct tcmalloc_variables *found)
{
    struct word_reader reader = {.image = image};
    FOR_EACH_KEPT_WORD(at, &reader, range.start, range.end) {
        const uint64_t word = read_word(&reader, at);
        if (word == UINT64_C(8) << 32 && read_sizes(&reader, at, found))
            return at;
        if (word == (UINT64_C(16) << 32 | 8) && read_sizes(&reader, at - sizeof(uint32_t), found))
            return at - sizeof(uint32_t);
    }
    return 0;
}

static bool are_central_lists(struct word_reader *reader, uint64_t start, uint32_t count)
{
    for (uint32_t class = 1; class < count; class ++) {
        const uint64_t list = start + class * sizeof(struct central_list);
        if (read_word(reader, list + offsetof(struct central_list, class)) != class ||
            read_word(reader, list + offsetof(struct central_list, full.next)) == 0)
            return false;
    }
    return true;
}

static uint64_t find_central_lists(struct word_reader *reader, struct address_range range,
                                   uint32_t count)
{
    FOR_EACH_KEPT_WORD(at, reader, range.start, range.end) {
        const uint64_t start =
            at - offsetof(struct central_list, class) - sizeof(struct central_list);
        if (read_word(reader, at) == 1 && are_central_lists(reader, start, count))
            return start;
    }
    return 0;
}

/* Two sizes of page can have the same shape of map, so the span must tell. */
static bool has_pages_of(const struct span *span, uint64_t size, unsigned shift)
{
    return span->free_list ? (span->free_list >> shift) - span->first_page < span->page_count
                           : (span->page_count << shift) / size == span->used;
}

/* By chance, some other variable leads to a span in one process of a few hundred. */
static bool has_only_leaves(const struct process_image *image, struct address_range root)
{
    struct word_reader reader = {.image = image};
    FOR_EACH_KEPT_WORD(at, &reader, root.start, root.end) {
        const uint64_t leaf = read_word(&reader, at);
        const struct image_region *region = image_region_at(image, leaf);
        if (leaf % WORD_SIZE != 0 || !region || !region->is_writable)
            return false;
    }
    return true;
}

/* The root is where some word leads to this span by the span's own page. */
static bool find_root(struct word_reader *reader, struct address_range range, uint64_t span,
                      uint64_t size, struct tcmalloc_variables *found)
{
    struct span record;
    read_bytes(reader, span, &record, sizeof record);
    const uint64_t page = record.first_page;
    struct word_reader leaves = {.image = reader->image};
    for (unsigned shift = LEAST_PAGE_SHIFT; shift <= MOST_PAGE_SHIFT; shift++) {
        const unsigned bits = (ADDRESS_BITS - shift + 1) / 2;
        if (page >> (ADDRESS_BITS - shift) != 0 || !has_pages_of(&record, size, shift))
            continue;
        FOR_EACH_KEPT_WORD(at, reader, range.start, range.end) {
            const uint64_t entry = read_word(reader, at) + page % (1U << bits) * WORD_SIZE;
            const uint64_t start = at - (page >> bits) * WORD_SIZE;
            const struct address_range root = {
                start, start + (WORD_SIZE << (ADDRESS_BITS - shift - bits))};
            if (root.start < range.start || root.end > range.end ||
                !image_region_at(reader->image, entry) || read_word(&leaves, entry) != span ||
                !has_only_leaves(reader->image, root))
                continue;
            found->page_map = root.start;
            found->page_shift = shift;
            found->leaf_bits = bits;
            return true;
        }
    }
    return false;
}

bool find_page_map(const struct process_image *image, struct address_range range,
                   struct tcmalloc_variables *found)
{
    struct word_reader reader = {.image = image};
    found->central_lists = find_central_lists(&reader, range, found->class_count);
    for (uint32_t i = 2; found->central_lists && i < 2 * found->class_count; i++) {
        const uint64_t ring = found->central_lists + i / 2 * sizeof(struct central_list) +
                              offsetof(struct central_list, full) + i % 2 * sizeof(struct span);
        const uint64_t span = read_word(&reader, ring + offsetof(struct span, next));
        if (span != ring && find_root(&reader, range, span, found->sizes[i / 2], found))
            return true;
    }
    return false;
}
