/* To notice a double free, glibc writes a key into the second word of each block that it caches.
 * Since 2.34 that is a random number, one for each copy of the library. It shows which blocks are
 * cached without any knowledge of a cache's layout. */
#pragma once

#include "scan/heap/glibc/walk.h"

struct cache_keys {
    struct number_set values;
    ARRAY(uint32_t) bearers; /* the blocks that begin with a mixed link and one of those */
};

struct cache_keys find_cache_keys(struct walk *walk);
void cache_keys_deinit(struct cache_keys *keys);

static inline uint64_t read_key(struct walk *walk, uint32_t index)
{
    return read_word(&walk->reader, block_at(&walk->layout->blocks, index).start + WORD_SIZE);
}

#define LEAST_KEY_BITS 12 /* of either value */

/* Neither an address nor a plain number. One random word in 60,000 fails this too. */
static inline bool looks_random(uint64_t word)
{
    const int ones = word >> 48 ? __builtin_popcountll(word) : 0;
    return ones >= LEAST_KEY_BITS && ones <= 64 - LEAST_KEY_BITS;
}
