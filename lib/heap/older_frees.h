/* The frees of blocks from before the trace, which is how a full cache shows that its new entries
 * only replace old ones. Their allocations were not seen, but two things can be known of them: the
 * size, where the allocator keeps it next to the block, and who gets the address next. */
#pragma once

#include "base/allocators.h"
#include "base/ids.h"
#include "base/table.h"
#include "heap/history.h"

/* `word` is the one before the block, whose low bits are flags. 0 if it cannot be a size. */
static inline uint64_t chunk_of_header(uint64_t word)
{
    return word >= 32 && word >> 40 == 0 ? word & ~UINT64_C(15) : 0;
}

enum {
    UNKNOWN_SIZE_CLASS,
    SIZE_CLASSES = 4 * 64,
};

/* Four to each power of two. A chunk of 0 is of unknown size. */
static inline size_t size_class_of(uint64_t chunk)
{
    if (chunk == 0)
        return UNKNOWN_SIZE_CLASS;
    unsigned power = 63 - (unsigned)__builtin_clzll(chunk);
    return 4 * (power - 5) + (chunk >> (power - 2) & 3) + 1;
}

/* The free of an address that holds no known block. */
struct unknown_free {
    uint64_t address;
    uint64_t chunk; /* 0 if unknown */
    nanoseconds time;
    bool is_repeat; /* that address was freed before, so it is no older block */
};

/* Of one process: for each class, the chunks' bytes and number so far. All zeros is none. */
typedef ARRAY(struct history) older_frees;

void older_frees_add(older_frees *frees, uint64_t chunk, nanoseconds time);
/* Takes back the one that was added at that time. */
void older_frees_retract(older_frees *frees, uint64_t chunk, nanoseconds time);
void older_frees_deinit(older_frees *frees);

/* The addresses that older blocks have vacated lately; a newer one may push an older one out. */
struct vacancies {
    struct vacancy {
        uint64_t key;
        stack_id taker; /* the last */
    } slots[1 << 12];
};

/* The same address in two processes has two keys. */
static inline uint64_t address_key(int32_t pid, uint64_t address)
{
    return address ^ (uint64_t)pid << 42;
}

static inline struct vacancy *vacancy_slot(struct vacancies *vacancies, uint64_t key)
{
    return &vacancies->slots[hash_number(key) % COUNT_OF(vacancies->slots)];
}

/* Whether the site is moving into a vacancy. That stays open, since a temporary block often
 * borrows the address before the block that is there to stay. */
static inline bool vacancies_take(struct vacancies *vacancies, uint64_t key, stack_id site)
{
    struct vacancy *slot = vacancy_slot(vacancies, key);
    if (slot->key != key || slot->taker == site)
        return false;
    slot->taker = site;
    return true;
}
