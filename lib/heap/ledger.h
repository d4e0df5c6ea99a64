/* The accounts of one resource: every process's live blocks, and what each site and size has
 * allocated and still holds.
 *
 * A free takes effect when it is called and an allocation when it returns, so an address is never
 * live twice, however threads interleave. Times count from the trace's first event and must not
 * decrease. */
#pragma once

#include "base/intern.h"
#include "heap/activity.h"
#include "heap/lineage.h"

enum {
    SITE_HISTORY_POINTS = 64,
    TIMELINE_POINTS = 2048,
    /* Among this many sites, those with fewer allocations keep a quarter of the points. */
    MANY_SITES = 16384,
    BUSY_SITE = 1024,
};

struct site {
    uint64_t allocations, frees;
    uint64_t allocated_bytes; /* stays at UINT64_MAX once it is there */
    struct holding held;
    nanoseconds longest_life; /* of its freed blocks, on the active clock */
    struct history history;
};

struct totals {
    uint64_t allocations, frees, failed_allocations;
    uint64_t unknown_frees;         /* of blocks from before the trace began, which is normal */
    uint64_t missed_frees;          /* an address was handed out again while it seemed live */
    uint64_t untracked_allocations; /* the block's address or size is not in the trace */
    uint64_t unpaired_entries, unpaired_returns;
    uint64_t discarded_by_exec;
    struct holding held, suppressed;
    uint64_t peak_bytes;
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

struct ledger;

struct ledger_observer {
    void *context;
    void (*notify)(void *context, const struct ledger *ledger, const struct change *change);
};

/* Set what is needed of the first three members and leave the rest zero. */
struct ledger {
    struct block_filter filter;
    struct ledger_observer observer;
    struct rewind *rewind; /* owned; see rewind.h */

    struct totals totals;
    struct history timeline;
    struct activity activity;   /* the caller notes it, before the allocation itself */
    struct history older_frees; /* `blocks` counts the frees of blocks from before the start */
    struct lineages lineages;
    uint64_t latest_position; /* of an allocation */
    ARRAY(struct site) sites; /* by the id of the stack */
    struct number_set sizes;
    ARRAY(uint64_t) allocations_of_size;

    ARRAY(int32_t) processes;   /* the pid of each that had events, oldest first */
    ARRAY(struct heap *) heaps; /* of the living, and of the ended that left blocks unfreed */
    struct number_set pids;
    ARRAY(struct heap *) heap_of_pid;
};

void ledger_deinit(struct ledger *ledger);

struct heap *ledger_heap(struct ledger *ledger, int32_t pid);
/* A new process starts with no blocks, even if its pid was in use before. */
void ledger_start_process(struct ledger *ledger, int32_t pid);
/* Changes no account: it only gives back memory. */
void ledger_end_process(struct ledger *ledger, int32_t pid);
/* The blocks vanish with the old program: neither freed nor leaked. */
void ledger_exec(struct ledger *ledger, int32_t pid, nanoseconds time);

void ledger_allocate(struct ledger *ledger, struct heap *heap, struct block block);
/* `old` has already left the heap. It counts as one free and one allocation. */
void ledger_resize(struct ledger *ledger, struct heap *heap, const struct block *old,
                   struct block block);
/* Books the free of a block that has already left its heap. */
void ledger_book_free(struct ledger *ledger, struct heap *heap, const struct block *block,
                      nanoseconds time);
void ledger_book_unknown_free(struct ledger *ledger, struct heap *heap, uint64_t address,
                              nanoseconds time);
/* Takes back frees, made by `time`, that proved to be the allocator's own. */
void ledger_retract_unknown_frees(struct ledger *ledger, uint64_t count, nanoseconds time);
/* Takes back an allocation that proved to be part of an enclosing call. */
void ledger_retract(struct ledger *ledger, struct heap *heap, struct block *block,
                    nanoseconds time);
/* Books the release of the addresses from `start` to `end`: part of a block, but not all. What is
 * left counts as allocated at its new size, and as two allocations if it is two pieces. */
void ledger_book_trim(struct ledger *ledger, struct heap *heap, const struct block *block,
                      uint64_t start, uint64_t end, nanoseconds time);

/* Call once, after the last event. */
void ledger_finish(struct ledger *ledger);

/* After that: moves what these sites hold to `suppressed`. `is_hidden` has an entry for each. */
void ledger_hide_sites(struct ledger *ledger, const bool *is_hidden);

uint64_t ledger_allocations_of_size(const struct ledger *ledger, uint64_t size);
