/* The one hash table: an open-addressing index from a hash to small ids. The entries live in the
 * caller's array and the caller compares them, so one table serves every kind of key at eight
 * bytes a slot. All zeros is an empty table. */
#pragma once

#include "base/compiler.h"

#define NO_ID UINT32_MAX

struct table_slot {
    uint32_t hash;
    uint32_t id; /* NO_ID in an empty slot */
};

struct table {
    struct table_slot *slots;
    uint32_t mask, count;
    uint32_t room; /* the count at which it grows */
};

void table_deinit(struct table *table);

void table_grow(struct table *table);

static inline void table_place(struct table *table, struct table_slot slot)
{
    uint32_t at = slot.hash & table->mask;
    while (table->slots[at].id != NO_ID)
        at = (at + 1) & table->mask;
    table->slots[at] = slot;
}

static inline void table_insert(struct table *table, uint32_t hash, uint32_t id)
{
    if (UNLIKELY(table->count >= table->room))
        table_grow(table);
    table_place(table, (struct table_slot){hash, id});
    table->count++;
}

/* The pair must be present. */
static inline void table_remove(struct table *table, uint32_t hash, uint32_t id)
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

/* gcc drops a call that only fetches, unless it is inlined early. */
static ALWAYS_INLINE void table_prefetch(const struct table *table, uint32_t hash)
{
    if (table->slots)
        __builtin_prefetch(&table->slots[hash & table->mask]);
}

static inline uint32_t table_next_match(const struct table *table, uint32_t hash, uint32_t *at)
{
    if (UNLIKELY(!table->slots))
        return NO_ID;
    for (;;) {
        struct table_slot slot = table->slots[(*at)++ & table->mask];
        if (slot.id == NO_ID || slot.hash == hash)
            return slot.id;
    }
}

/* Visits the ids that were inserted with this hash. */
/* NOLINTBEGIN(bugprone-macro-parentheses): `id` is a name being declared. */
#define TABLE_FOR_EACH_MATCH(id, table, hash) \
    for (uint32_t at_ = (hash), id; (id = table_next_match((table), (hash), &at_)) != NO_ID;)
/* NOLINTEND(bugprone-macro-parentheses) */

/* Site ids are made with hash_mix and hash_bytes, and people keep site ids: neither may change. */
static inline uint64_t hash_mix(uint64_t state, uint64_t word)
{
    unsigned __int128 product =
        (unsigned __int128)(state ^ word ^ 0x2d358dccaa6c78a5U) * 0x9e3779b97f4a7c15U;
    return (uint64_t)product ^ (uint64_t)(product >> 64);
}

uint64_t hash_bytes(const void *bytes, size_t size);

static inline uint32_t hash_number(uint64_t number)
{
    uint64_t mixed = hash_mix(0, number);
    return (uint32_t)(mixed ^ mixed >> 32);
}
