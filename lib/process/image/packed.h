/* The words that are kept of some neighbouring pages, in a few bytes each. The others read as
 * zeros.
 *
 *     part:  | where each page ends | page | page | ...
 *     page:  | how many words | which masks of text follow | those masks | tags | values |
 *     tag:   | 9 bits: which word | 3: how many bytes its value has | 1: is it mixed |
 *
 * A pointer is mixed with its page's address where that leaves fewer bytes. */
#pragma once

#include "arch/table.h"
#include "base/array.h"
#include "base/units.h"

#define WORD_SIZE UINT64_C(8)
#define PAGE ((uint64_t)ARCH_SMALLEST_PAGE)
#define PAGE_WORDS (PAGE / WORD_SIZE)
#define MASK_WORDS 64 /* a mask has one bit for each */
#define PAGE_MASKS (PAGE_WORDS / MASK_WORDS)

/* No part crosses a multiple of this, so one stays in a core's cache while it is worked on. */
#define PART_SIZE (256 * KIB)
#define PART_MASKS (PART_SIZE / PAGE * PAGE_MASKS)
#define LONGEST_PACKED \
    (PART_SIZE / PAGE * (4 + 2 + 1 + PAGE_MASKS * 8 + PAGE_WORDS * 10) + WORD_SIZE)

/* Whole pages as the process has them. */
struct raw_part {
    uint64_t start, size;
    uint64_t kept[PART_MASKS + 1], text[PART_MASKS];
    /* A vector may be read from any of its bytes on. */
    _Alignas(64) uint64_t words[PART_SIZE / WORD_SIZE + 8];
};

/* Forks have much in common, so equal bytes may have several users. */
struct packed_bytes {
    uint32_t users, size;
    unsigned char at[];
};

struct image_part {
    uint64_t start;
    uint32_t size;
    bool is_lasting;            /* it has pages that were kept whole, and is never released */
    uint64_t hash;              /* of all its words, kept or not */
    struct packed_bytes *bytes; /* NULL once it is released */
};

typedef ARRAY(struct image_part) part_array;

struct image_page {
    uint64_t start;
    /* The words that are all printable, kept or not. The last is 0, so that bits can be read from
     * any on. */
    uint64_t text[PAGE_MASKS + 1];
    size_t count;
    uint16_t kept[PAGE_WORDS]; /* which words; all others are zero */
    uint64_t words[PAGE_WORDS];
};

uint64_t hash_raw_part(const struct raw_part *raw);
/* `scratch` has LONGEST_PACKED bytes. */
struct image_part pack_part(const struct raw_part *raw, unsigned char *scratch);
/* Makes it the page at that address, which the part must have. All zeros is a page too. */
void unpack_page(const struct image_part *part, uint64_t start, struct image_page *page);

/* If the two are equal, it takes the other's bytes in place of its own. */
void part_share(struct image_part *part, const struct image_part *other);
void part_release(struct image_part *part);

/* Keeps those that are not zero, as far as the part goes. */
void raw_keep_all(struct raw_part *raw, size_t first, size_t count);

static inline bool raw_keeps(const struct raw_part *raw, size_t word)
{
    return raw->kept[word / MASK_WORDS] >> word % MASK_WORDS & 1;
}

static inline void raw_keep(struct raw_part *raw, size_t word)
{
    raw->kept[word / MASK_WORDS] |= UINT64_C(1) << word % MASK_WORDS;
}
