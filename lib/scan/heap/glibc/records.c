/* Nothing is known yet of where the chunks are, so this keeps whatever could be a header. */
#include "scan/heap/glibc/records.h"

#include "arch/vectors.h"
#include "scan/heap/glibc/arenas.h"

#define HEADER_PLACES UINT64_C(0xaaaaaaaaaaaaaaaa)
#define NOT_IN_LINK UINT64_C(0xffff00000000000f)
#define CACHE_COUNT_WORDS 19
#define LEAST_CACHE_HEADS 64

struct keeping {
    struct raw_part *raw;
    uint64_t not_in_size;
};

struct likenesses {
    uint64_t sizes, links;
};

static ALWAYS_INLINE struct likenesses compare_words(const struct keeping *keeping, size_t mask)
{
    const uint64_t *words = &keeping->raw->words[mask * MASK_WORDS];
    const uint64_t page = keeping->raw->start + mask / PAGE_MASKS * PAGE;
    word_vector sizes = {0};
    word_vector links = {0};
#pragma GCC unroll 32
    for (unsigned i = 0; i < MASK_WORDS; i += VECTOR_WORDS) {
        const word_vector own = load_words(words + i, 0);
        const signed_word_vector is_size =
            ((own & keeping->not_in_size) == 0) & ((signed_word_vector)own > ALL_FLAGS);
        sizes |= (word_vector)is_size & lane_bits() << i;
        links |= (word_vector)((own & NOT_IN_LINK) == (unmix_link(0, page) & NOT_IN_LINK)) &
                 lane_bits() << i;
    }
    return (struct likenesses){join_lanes(sizes), join_lanes(links)};
}

/* A thread's cache is counts, and then heads that are aligned. */
OUT_OF_LINE static void keep_if_cache(struct raw_part *raw, size_t header)
{
    const size_t count = raw->size / WORD_SIZE;
    const size_t heads = MIN(header + 1 + CACHE_COUNT_WORDS, count);
    for (size_t i = heads; i < MIN(header + 1 + LEAST_CACHE_HEADS, count); i++)
        if (raw->words[i] & NOT_IN_LINK)
            return;
    for (size_t i = header + 1; i < heads; i++)
        raw_keep(raw, i);
}

/* With a header go the size of a free chunk before it, and a cached chunk's link and key after it.
 */
static ALWAYS_INLINE void keep_chunks(const struct keeping *given)
{
    const struct keeping keeping = *given;
    struct raw_part *raw = keeping.raw;
    uint64_t carry = 0;
    for (size_t mask = 0; mask < raw->size / WORD_SIZE / MASK_WORDS; mask++) {
        const struct likenesses like = compare_words(&keeping, mask);
        const uint64_t headers = like.sizes & HEADER_PLACES;
        const uint64_t links = like.links & (headers << 1 | carry);
        raw->kept[mask] |= headers | (like.sizes & headers >> 1) | links | links << 1;
        carry = headers >> (MASK_WORDS - 1);
        for (uint64_t left = headers; left; left &= left - 1) {
            const size_t header = mask * MASK_WORDS + (size_t)__builtin_ctzll(left);
            if (UNLIKELY(has_size_of_cache(size_in(raw->words[header]))))
                keep_if_cache(raw, header);
        }
    }
}

FOR_BEST_VECTORS(keep_all_chunks, keep_chunks, const struct keeping *)

/* A chunk with a mapping of its own begins a page, or ends just before an aligned address. */
static void keep_mapped_headers(struct raw_part *raw)
{
    for (size_t page = 0; page < raw->size / WORD_SIZE; page += PAGE_WORDS) {
        for (size_t block = 2; block <= PAGE_WORDS; block *= 2) {
            const uint64_t *header = &raw->words[page + block - 2];
            if (UNLIKELY((header[1] & ALL_FLAGS) == IS_MAPPED) &&
                (header[0] & (PAGE - 2)) == (block - 2) * WORD_SIZE) {
                raw_keep(raw, page + block - 2);
                raw_keep(raw, page + block - 1);
            }
        }
    }
}

/* Any arena but the main one lies in the first page of a heap, which points to it. */
static void keep_arena(struct raw_part *raw)
{
    if (raw->start % HEAP_ALIGNMENT == 0 && raw->words[0] - raw->start < PAGE)
        memset(raw->kept, 0xff, PAGE_MASKS * sizeof *raw->kept);
}

/* The last page of a thread's stack has the start and the size of the whole. */
static void keep_size_of_stack(struct raw_part *raw)
{
    const size_t count = raw->size / WORD_SIZE;
    for (size_t i = count - PAGE_WORDS + 1; i < count; i++)
        if (raw->words[i - 1] + raw->words[i] == raw->start + raw->size)
            raw_keep(raw, i);
}

void keep_glibc_records(const struct word_filter *filter, const struct sighting *sighting,
                        struct raw_part *raw)
{
    (void)sighting;
    const uint64_t too_large = ~(UINT64_MAX >> __builtin_clzll(filter->longest_memory | PAGE));
    keep_all_chunks(
        &(struct keeping){raw, too_large | (ALL_FLAGS & ~(PREVIOUS_IN_USE | IN_OTHER_ARENA))});
    keep_mapped_headers(raw);
    keep_arena(raw);
    keep_size_of_stack(raw);
}
