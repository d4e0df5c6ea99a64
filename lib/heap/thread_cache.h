/* Tells the frees of glibc's own making from the program's frees of blocks older than the trace.
 *
 * glibc keeps small freed blocks in a cache for each thread. As the thread ends, it calls free on
 * each of them again, and then on the cache itself, which no malloc returned. None of these is a
 * live block, so each looks like one from before the trace:
 *
 *     free(older)  free(a)  free(b)       free(b)  free(a)  free(cache)   exit
 *     `------- the program's ------'      `--------- glibc's ---------'
 *
 * So when the thread ends, its last such free is taken back, and with it all from the first that
 * repeats an address. Where the trace shows no exits, or not that `free` is glibc's, only such a
 * repeat is evidence. */
#pragma once

#include "heap/older_frees.h"

enum {
    RECENT_PER_SET = 8,
    RECENT_MAX_WAITING = 32
};

/* The addresses that were freed lately. One is forgotten only after so many newer ones have hashed
 * to its set, so a chance collision does not change a count. */
struct recent_frees {
    uint64_t sets[1 << 13][RECENT_PER_SET]; /* each has its newest first */
    uint64_t waiting[RECENT_MAX_WAITING];   /* newer than all in the sets, oldest first */
    size_t waiting_count;
};

static inline uint64_t *recent_frees_set(struct recent_frees *recent, uint64_t key)
{
    return recent->sets[hash_number(key) % COUNT_OF(recent->sets)];
}

/* Returns whether the key was there. */
static inline bool recent_frees_put_first(uint64_t *set, uint64_t key)
{
    uint64_t newer = key;
    for (size_t i = 0; i < RECENT_PER_SET; i++) {
        uint64_t older = set[i];
        set[i] = newer;
        if (older == key)
            return true;
        newer = older;
    }
    return false;
}

static inline void recent_frees_settle(struct recent_frees *recent)
{
    for (size_t i = 0, count = recent->waiting_count; i < count; i++)
        recent_frees_put_first(recent_frees_set(recent, recent->waiting[i]), recent->waiting[i]);
    recent->waiting_count = 0;
}

/* Adds the address. Its set is seldom in the processor's cache, so it waits while that is fetched.
 */
static inline void recent_frees_add(struct recent_frees *recent, int32_t pid, uint64_t address)
{
    if (UNLIKELY(recent->waiting_count == RECENT_MAX_WAITING))
        recent_frees_settle(recent);
    uint64_t key = address_key(pid, address);
    __builtin_prefetch(recent_frees_set(recent, key), 1);
    recent->waiting[recent->waiting_count++] = key;
}

/* Adds the address, and returns whether it was there. */
static inline bool recent_frees_note(struct recent_frees *recent, int32_t pid, uint64_t address)
{
    recent_frees_settle(recent);
    uint64_t key = address_key(pid, address);
    return recent_frees_put_first(recent_frees_set(recent, key), key);
}

/* A thread's frees of unknown blocks since it last allocated. */
struct last_frees {
    uint64_t count;
    uint64_t from_first_repeat;
    struct unknown_free last;
};

static inline void last_frees_add(struct last_frees *frees, struct unknown_free freed)
{
    frees->last = freed;
    frees->count++;
    frees->from_first_repeat += freed.is_repeat || frees->from_first_repeat > 0;
}

enum thread_ending {
    ENDS_PLAINLY, /* as on another allocator */
    ENDS_PERHAPS, /* the trace would not say */
    ENDS_EMPTYING_CACHE,
    ENDS_EMPTYING_CACHE_ALONE, /* and the trace has its process from the start: no block is older */
};

/* How many of them were glibc's. */
static inline uint64_t last_frees_of_cache(struct last_frees frees, enum thread_ending ending)
{
    if (ending == ENDS_PERHAPS)
        return frees.from_first_repeat;
    if (ending == ENDS_EMPTYING_CACHE)
        return frees.from_first_repeat ?: MIN(frees.count, 1);
    return ending == ENDS_EMPTYING_CACHE_ALONE ? frees.count : 0;
}
