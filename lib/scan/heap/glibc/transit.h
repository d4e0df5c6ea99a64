/* A thread may be stopped anywhere in malloc or free. It then knows its chunks by their headers,
 * not by their blocks, and may be all that leads to a whole list of free ones. */
#pragma once

#include "scan/heap/glibc/walk.h"

/* The first that is from `low` to `high`; NULL if there is none. */
static inline const struct held_word *word_in_hand(const struct walk *walk, uint64_t low,
                                                   uint64_t high)
{
    return first_in_hand(&walk->in_hand, low, high);
}

/* The thread holds the blocks of the chunks that start in this range. */
void add_in_transit(struct walk *walk, uint64_t start, uint64_t end, uint32_t thread);

bool is_in_transit(const struct walk *walk, uint64_t block);

/* Adds what the words in hand lead to, once the table of blocks is complete. */
void find_blocks_in_transit(struct walk *walk);
