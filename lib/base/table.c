#include "base/table.h"

#include "base/memory.h"

#include <stdlib.h>
#include <string.h>

enum {
    FIRST_SLOT_COUNT = 16,
    FEWEST_DENSE_SLOTS = 1 << 15
};

/* In a table that fits the processor's cache, most of the time goes to the mispredicted branches
 * of collisions, so it is kept sparse. In a larger one, memory matters more. */
static uint32_t room_in(size_t slot_count)
{
    return (uint32_t)(slot_count < FEWEST_DENSE_SLOTS ? slot_count / 4 : slot_count / 8 * 5);
}

void table_grow(struct table *table)
{
    struct table_slot *old = table->slots;
    size_t old_count = old ? (size_t)table->mask + 1 : 0;
    size_t new_count = old ? 2 * old_count : FIRST_SLOT_COUNT;

    table->slots = must_resize(NULL, new_count, sizeof *table->slots);
    memset(table->slots, 0xff, new_count * sizeof *table->slots);
    table->mask = (uint32_t)(new_count - 1);
    table->room = room_in(new_count);
    for (size_t i = 0; i < old_count; i++)
        if (old[i].id != NO_ID)
            table_place(table, old[i]);
    free(old);
}

void table_deinit(struct table *table)
{
    free(table->slots);
    *table = (struct table){0};
}

uint64_t hash_bytes(const void *bytes, size_t size)
{
    const unsigned char *at = bytes;
    uint64_t even = size;
    uint64_t odd = ~size;
    uint64_t words[2];

    /* Two independent chains keep the multiplier busy. */
    for (; size >= sizeof words; at += sizeof words, size -= sizeof words) {
        memcpy(words, at, sizeof words);
        even = hash_mix(even, words[0]);
        odd = hash_mix(odd, words[1]);
    }
    memset(words, 0, sizeof words);
    if (size > 0)
        memcpy(words, at, size);
    return hash_mix(hash_mix(hash_mix(even, words[0]), 0), hash_mix(odd, words[1]));
}
