#include "replay/chain_cache.h"

void cached_chain_set(struct cached_chain *cached, struct chain chain, stack_id stack)
{
    cached->addresses.count = 0;
    ARRAY_APPEND(&cached->addresses, chain.addresses, chain.depth);
    cached->version = chain.version;
    cached->stack = stack;
}

void chain_cache_destroy(struct chain_cache *cache)
{
    if (!cache)
        return;
    for (size_t i = 0; i < COUNT_OF(cache->entries); i++)
        ARRAY_FREE(&cache->entries[i].addresses);
    free(cache);
}
