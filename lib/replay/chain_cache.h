/* Remembers the stacks of recent call chains, since a few chains make most allocations. Each chain
 * has one place, and takes it from whichever was there. */
#pragma once

#include "base/array.h"
#include "base/ids.h"

enum {
    CHAIN_CACHE_BITS = 10,
    CHAIN_CACHE_MAX_DEPTH = 128
};

struct chain {
    const uint64_t *addresses;
    size_t depth;     /* from 1 to CHAIN_CACHE_MAX_DEPTH */
    uint32_t version; /* of its address space */
};

struct cached_chain {
    ARRAY(uint64_t) addresses;
    uint32_t version;
    stack_id stack;
};

/* All zeros is empty. */
struct chain_cache {
    struct cached_chain entries[1 << CHAIN_CACHE_BITS];
};

static inline struct cached_chain *chain_cache_place(struct chain_cache *cache, struct chain chain)
{
    /* A weak hash will do: a collision costs only a walk. */
    uint64_t hash = chain.version;
    for (size_t i = 0; i < chain.depth; i++)
        hash = (hash << 7 | hash >> 57) + chain.addresses[i];
    return &cache->entries[hash * UINT64_C(0x9e3779b97f4a7c15) >> (64 - CHAIN_CACHE_BITS)];
}

static inline bool cached_chain_is(const struct cached_chain *cached, struct chain chain)
{
    return cached->addresses.count == chain.depth && cached->version == chain.version &&
           memcmp(cached->addresses.items, chain.addresses, chain.depth * sizeof(uint64_t)) == 0;
}

void cached_chain_set(struct cached_chain *cached, struct chain chain, stack_id stack);

/* Frees the cache itself too. It may be NULL. */
void chain_cache_destroy(struct chain_cache *cache);
