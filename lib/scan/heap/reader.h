/* Two fast ways through an image's memory. Both cross from one region to the next, because the
 * kernel splits a heap at a fork or an mprotect, wherever the blocks may lie. */
#pragma once

#include "process/image/image.h"

#define WORD_SIZE UINT64_C(8)

/* Whole words that the image has a copy of. */
struct stretch {
    uint64_t start, end;
    const uint64_t *words;
};

/* Moves on to the first stretch between `stretch->end` and `end`. False if there is none. */
bool next_stretch(const struct process_image *image, uint64_t end, struct stretch *stretch);

/* NOLINTBEGIN(bugprone-macro-parentheses): `name` is being declared. */
#define FOR_EACH_STRETCH(name, image, from, to) \
    for (struct stretch name = {.end = (from)}; next_stretch((image), (to), &name);)
/* NOLINTEND(bugprone-macro-parentheses) */

static inline size_t stretch_count(const struct stretch *stretch)
{
    return (stretch->end - stretch->start) / WORD_SIZE;
}

/* Reads at any address, fastest near the one before. Set `image` and leave the rest zero. */
struct word_reader {
    const struct process_image *image;
    struct stretch window;
};

/* Moves the window to the address. False if the image has no copy of it. */
bool reader_seek(struct word_reader *reader, uint64_t address);

/* The words from the one at `address` on; NULL unless the image has `size` bytes in one piece. */
static inline const uint64_t *reader_words(struct word_reader *reader, uint64_t address,
                                           uint64_t size)
{
    const struct stretch *window = &reader->window;
    if (UNLIKELY(address - window->start >= window->end - window->start) &&
        !reader_seek(reader, address))
        return NULL;
    return size <= window->end - address ? &window->words[(address - window->start) / WORD_SIZE]
                                         : NULL;
}

/* 0 if it is unknown. */
static inline uint64_t read_word(struct word_reader *reader, uint64_t address)
{
    const uint64_t *word = reader_words(reader, address, WORD_SIZE);
    return word ? *word : 0;
}

/* next_stretch, and faster if all the rest lies in the window. */
static inline bool reader_next_stretch(struct word_reader *reader, uint64_t end,
                                       struct stretch *stretch)
{
    const uint64_t start = stretch->end;
    if (start >= end)
        return false;
    const uint64_t *words =
        (start | end) % WORD_SIZE == 0 ? reader_words(reader, start, end - start) : NULL;
    if (!words)
        return next_stretch(reader->image, end, stretch);
    *stretch = (struct stretch){start, end, words};
    return true;
}
