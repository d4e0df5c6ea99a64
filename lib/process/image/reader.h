/* The ways through an image's memory. All cross from one region to the next, because the kernel
 * splits a heap at a fork or an mprotect, wherever the blocks may lie. */
#pragma once

#include "process/image/image.h"

/* Moves on to the first whole words between `stretch->end` and `end` that lie in one extent. False
 * if there are none. */
bool next_stretch(const struct process_image *image, uint64_t end, struct address_range *stretch);

/* NOLINTBEGIN(bugprone-macro-parentheses): `name` and `at` are being declared. */
#define FOR_EACH_STRETCH(name, image, from, to) \
    for (struct address_range name = {.end = (from)}; next_stretch((image), (to), &name);)
#define FOR_EACH_WORD(at, image, from, to)          \
    FOR_EACH_STRETCH(at##_stretch, image, from, to) \
        for (uint64_t at = at##_stretch.start; at < at##_stretch.end; at += WORD_SIZE)
/* The addresses with that alignment, which is a page's or more, that lie in an extent. */
#define FOR_EACH_ALIGNED(at, image, alignment)                                             \
    FOR_EACH_STRETCH(at##_stretch, image, 0, UINT64_MAX - (alignment))                     \
        for (uint64_t at = align_up(at##_stretch.start, alignment); at < at##_stretch.end; \
             at += (alignment))
/* The words that are not zero. The body may use the reader, but is fast only near `at`. */
#define FOR_EACH_KEPT_WORD(at, reader, from, to)                                                  \
    FOR_EACH_STRETCH(at##_stretch, (reader)->image, from, to)                                     \
        for (uint64_t at = at##_stretch.start, at##_index = 0;                                    \
             (at = next_kept_word(reader, at, at##_stretch.end, &at##_index)) < at##_stretch.end; \
             at += WORD_SIZE)
/* NOLINTEND(bugprone-macro-parentheses) */

/* How much of it lies in extents, which is about how much is resident. */
uint64_t bytes_read_in(const struct process_image *image, struct address_range range);
uint64_t bytes_read_in_ranges(const struct process_image *image, const range_array *ranges);

/* Reads at any address, fastest near the one before. Set `image` and leave the rest zero. */
struct word_reader {
    const struct process_image *image;
    struct image_page pages[2]; /* an even and an odd one */
    bool is_known[2];
};

void reader_load(struct word_reader *reader, uint64_t start);

/* The page that has the address, all zeros if it is unknown. It lasts until the reader is asked for
 * another than it or one of its neighbours. */
static inline const struct image_page *reader_page(struct word_reader *reader, uint64_t address)
{
    const struct image_page *page = &reader->pages[address / PAGE % 2];
    if (UNLIKELY(page->start != align_down(address, PAGE)))
        reader_load(reader, align_down(address, PAGE));
    return page;
}

/* The word that has the address; 0 if it is unknown. */
static inline uint64_t read_word(struct word_reader *reader, uint64_t address)
{
    return reader_page(reader, address)->words[address % PAGE / WORD_SIZE];
}

/* The first from `at` on that is not zero, or else an address from `end` on. `index` is a hint
 * that the calls pass on. */
static inline uint64_t next_kept_word(struct word_reader *reader, uint64_t at, uint64_t end,
                                      uint64_t *index)
{
    for (; at < end; at = align_down(at, PAGE) + PAGE) {
        const struct image_page *page = reader_page(reader, at);
        const size_t word = at % PAGE / WORD_SIZE;
        for (*index = word == 0 ? 0 : *index; *index < page->count; ++*index)
            if (page->kept[*index] >= word && page->words[page->kept[*index]] != 0)
                return page->start + page->kept[*index] * WORD_SIZE;
    }
    return at;
}

/* Returns false, and gives zeros, if any byte is unknown. */
bool read_bytes(struct word_reader *reader, uint64_t address, void *into, size_t size);
bool read_known_word(struct word_reader *reader, uint64_t address, uint64_t *word);

/* For a single read. */
static inline bool image_read(const struct process_image *image, uint64_t address, void *into,
                              size_t size)
{
    return read_bytes(&(struct word_reader){.image = image}, address, into, size);
}

/* A view of it that reads the very bytes, and not only the words that matter. Unless the image is
 * whole, they are those that its source has by now. It borrows all that it has. */
struct process_image image_as_in_source(const struct process_image *image);
