/* The accounts of one resource: every process's live blocks, and what each site and size has
 * allocated and still holds. Only ledger.h and rewind.h change them.
 *
 * In a sampled trace the amounts are estimates: each block is booked as all that it stands for. */
#pragma once

#include "heap/activity.h"
#include "heap/lineage.h"
#include "heap/sampling.h"
#include "heap/tally.h"

enum {
    SITE_HISTORY_POINTS = 64,
    TIMELINE_POINTS = 2048,
    /* Among this many sites, those with fewer allocations keep a quarter of the points. */
    MANY_SITES = 16384,
    BUSY_SITE = 1024,
    /* A life is long if it is over this fraction of the active time so far. Few are, so they can be
     * counted by site and size at little cost. */
    LONG_LIFE_DIVISOR = 32,
    /* A child that ends with fewer blocks has not grown, and what it freed is not worth keeping. */
    FEW_TO_REPLACE = 16,
};

struct site {
    uint64_t allocations, frees;
    uint64_t allocated_bytes; /* stays at UINT64_MAX once it is there */
    struct holding held;
    struct holding ended;        /* the part of `held` that ended with child processes */
    nanoseconds longest_life;    /* of its freed blocks, on the active clock */
    uint64_t late_frees;         /* of blocks with a long life */
    nanoseconds last_late_birth; /* of the youngest of those */
    nanoseconds first_late_free, last_late_free;
    uint64_t vacancies_taken;        /* addresses that it got from older blocks */
    struct history history;          /* of `held` less `ended` */
    uint64_t samples, freed_samples; /* the blocks behind `allocations` and `frees` */
};

/* The key of a ledger's `late_frees`. */
static inline uint64_t site_and_size(stack_id site, uint64_t size)
{
    return (uint64_t)site << 32 | MIN(size, UINT32_MAX);
}

struct totals {
    uint64_t allocations, frees, failed_allocations;
    uint64_t unknown_frees;         /* of blocks from before the trace began, which is normal */
    uint64_t missed_frees;          /* an address was handed out again while it seemed live */
    uint64_t untracked_allocations; /* the block's address or size is not in the trace */
    uint64_t unpaired_entries, unpaired_returns;
    uint64_t discarded_by_exec;
    struct holding held, ended; /* as for a site */
    uint64_t peak_bytes;        /* of `held` less `ended`, as is the timeline */
    nanoseconds peak_time;
    bool overflowed; /* the sizes add up to more than any address space holds */
};

/* Blocks that do not pass are hidden: followed, but in no account. */
struct block_filter {
    bool has_size;
    uint64_t size;
    nanoseconds from; /* the earliest allocation that passes */
};

enum change_kind {
    CHANGE_ALLOCATED,
    CHANGE_RESIZED,
    CHANGE_FREED,
    CHANGE_TRIMMED,
    CHANGE_REPLACED,      /* its address was handed out again: the free was missed */
    CHANGE_DISCARDED,     /* by exec */
    CHANGE_RETRACTED,     /* see ledger_retract */
    CHANGE_UNKNOWN_FREED, /* `old` has only an address */
};

/* What happened to a block that is not hidden. */
struct change {
    enum change_kind kind;
    const struct heap *heap;
    const struct block *old, *block; /* before and after; NULL where there is none */
    uint64_t start, end;             /* the part that a trim released */
};

typedef ARRAY(struct heap *) heap_array;

struct ledger;

struct ledger_observer {
    void *context;
    void (*notify)(void *context, const struct ledger *ledger, const struct change *change);
};

/* Set what is needed of the first four members and leave the rest zero. */
struct ledger {
    struct block_filter filter;
    struct ledger_observer observer;
    struct rewind *rewind; /* owned; see rewind.h */
    struct sampling sampling;
    uint32_t page_size; /* to which address ranges are rounded up */

    struct totals totals;
    struct history timeline;
    struct activity activity;    /* the caller notes it, before the allocation itself */
    struct vacancies *vacancies; /* NULL until an older block is freed */
    struct lineages lineages;
    uint64_t latest_position; /* of an allocation */
    ARRAY(struct site) sites; /* by the id of the stack */
    struct tally allocations_of_size;
    struct tally late_frees; /* by site_and_size */

    ARRAY(int32_t) processes; /* the pid of each that had events, oldest first */
    heap_array heaps;         /* of the living, and of the ended that left blocks unfreed */
    struct number_set pids;
    ARRAY(struct heap *) heap_of_pid;
};
