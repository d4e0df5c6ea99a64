/* A count for each number. All zeros is empty. */
#pragma once

#include "base/intern.h"

struct tally {
    struct number_set keys;
    ARRAY(uint64_t) counts; /* by the id of the key */
};

/* The count starts at 0. */
static inline uint32_t tally_intern(struct tally *tally, uint64_t key)
{
    uint32_t id = number_set_intern(&tally->keys, key);
    (void)ARRAY_AT_GROWING(&tally->counts, id);
    return id;
}

static inline void tally_add(struct tally *tally, uint64_t key, uint64_t count)
{
    uint32_t id = tally_intern(tally, key);
    tally->counts.items[id] += count;
}

static inline uint64_t tally_get(const struct tally *tally, uint64_t key)
{
    uint32_t id = number_set_find(&tally->keys, key);
    return id == NO_ID ? 0 : tally->counts.items[id];
}

static inline void tally_deinit(struct tally *tally)
{
    number_set_deinit(&tally->keys);
    ARRAY_FREE(&tally->counts);
}
