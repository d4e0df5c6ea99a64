#include "base/table.h"

#include "base/memory.h"

#include <stdlib.h>
#include <string.h>

enum {
    FIRST_SLOT_COUNT = 16
};

static void place(struct table *table, struct table_slot slot)
{
    uint32_t at = slot.hash & table->mask;
    while (table->slots[at].id != NO_ID)
        at = (at + 1) & table->mask;
    table->slots[at] = slot;
}

static void grow(struct table *table)
{
    struct table_slot *old = table->slots;
    size_t old_count = old ? (size_t)table->mask + 1 : 0;
    size_t new_count = old ? 2 * old_count : FIRST_SLOT_COUNT;

    table->slots = must_resize(NULL, new_count, sizeof *table->slots);
    memset(table->slots, 0xff, new_count * sizeof *table->slots);
    table->mask = (uint32_t)(new_count - 1);
    for (size_t i = 0; i < old_count; i++)
        if (old[i].id != NO_ID)
            place(table, old[i]);
    free(old);
}

void table_insert(struct table *table, uint32_t hash, uint32_t id)
{
    if (table->count >= table->mask / 8 * 5)
        grow(table);
    place(table, (struct table_slot){hash, id});
    table->count++;
}

void table_remove(struct table *table, uint32_t hash, uint32_t id)
{
    struct table_slot *slots = table->slots;
    uint32_t mask = table->mask;
    uint32_t hole = hash & mask;
    while (slots[hole].id != id)
        hole = (hole + 1) & mask;

    /* Close the hole rather than mark it: the ledger removes as often as it inserts. */
    for (uint32_t at = (hole + 1) & mask; slots[at].id != NO_ID; at = (at + 1) & mask) {
        if (((at - slots[at].hash) & mask) >= ((at - hole) & mask)) {
            slots[hole] = slots[at];
            hole = at;
        }
    }
    slots[hole].id = NO_ID;
    table->count--;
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
