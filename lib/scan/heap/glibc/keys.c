#include "scan/heap/glibc/keys.h"

static bool has_mixed_link(struct walk *walk, uint32_t index)
{
    const struct block_table *table = &walk->layout->blocks;
    const uint64_t start = block_at(table, index).start;
    const uint64_t next = unmix_link(read_word(&walk->reader, start), start);
    return next == 0 || (next % CHUNK_ALIGNMENT == 0 && blocks_may_hold(table, next) &&
                         blocks_find_start(table, next) != NO_BLOCK);
}

/* A key is a variable of the module that has the arena: in its data, or in the .bss after that. */
static void confirm_keys(struct walk *walk, const struct arena *arena,
                         const struct number_set *candidates, struct number_set *keys)
{
    const struct image_region *data = image_region_at(walk->image, arena->start);
    if (!data)
        return;
    const struct image_region *bss = image_region_at(walk->image, data->end);
    FOR_EACH_WORD(at, walk->image, data->start, bss ? bss->end : data->end) {
        const uint64_t word = read_word(&walk->reader, at);
        if (looks_random(word) && number_set_find(candidates, word) != NO_ID &&
            !ranges_hold(&walk->layout->claimed, at))
            number_set_intern(keys, word);
    }
}

struct cache_keys find_cache_keys(struct walk *walk)
{
    struct cache_keys keys = {0};
    CLEANUP(number_set_deinit) struct number_set candidates = {0};
    ARRAY_FOR_EACH(start, &walk->keyed) {
        const uint32_t i = blocks_find_start(&walk->layout->blocks, *start);
        if (i != NO_BLOCK && has_mixed_link(walk, i)) {
            number_set_intern(&candidates, read_key(walk, i));
            ARRAY_PUSH(&keys.bearers, i);
        }
    }
    for (size_t i = 0; i < walk->main_count && keys.bearers.count > 0; i++)
        confirm_keys(walk, walk->mains[i], &candidates, &keys.values);
    ARRAY_KEEP_IF(index, &keys.bearers,
                  number_set_find(&keys.values, read_key(walk, *index)) != NO_ID);
    return keys;
}

void cache_keys_deinit(struct cache_keys *keys)
{
    number_set_deinit(&keys->values);
    ARRAY_FREE(&keys->bearers);
}
