/* The accounts of one resource: every process's live blocks, and what each site and size has
 * allocated and still holds.
 *
 * A free takes effect when it is called and an allocation when it returns, so an address is never
 * live twice, however threads interleave. Times count from the trace's first event and must not
 * decrease. */
#pragma once

#include "base/intern.h"
#include "heap/heap.h"
#include "heap/history.h"

enum {
    SITE_HISTORY_POINTS = 64,
    TIMELINE_POINTS = 2048
};

struct site {
    uint64_t allocations, frees;
    struct holding held;
    struct history history;
};

struct totals {
    uint64_t allocations, frees, failed_allocations;
    uint64_t unknown_frees;         /* of blocks from before the trace began, which is normal */
    uint64_t missed_frees;          /* an address was handed out again while it seemed live */
    uint64_t untracked_allocations; /* the block's address or size is not in the trace */
    uint64_t unpaired_entries, unpaired_returns;
    uint64_t discarded_by_exec;
    struct holding held;
    uint64_t peak_bytes;
    nanoseconds peak_time;
    bool overflowed; /* the sizes add up to more than any address space holds */
};

/* Blocks that do not pass are hidden: followed, but in no account. */
struct block_filter {
    bool has_size;
    uint64_t size;
};

/* Set the filter and leave the rest zero. */
struct ledger {
    struct block_filter filter;

    struct totals totals;
    struct history timeline;
    ARRAY(struct site) sites; /* by the id of the stack */
    struct number_set sizes;
    ARRAY(uint64_t) allocations_of_size;

    ARRAY(struct heap *) heaps; /* an ended process keeps its unfreed blocks */
    struct number_set pids;
    ARRAY(struct heap *) heap_of_pid;
};

void ledger_deinit(struct ledger *ledger);

struct heap *ledger_heap(struct ledger *ledger, int32_t pid);
/* A new process starts with no blocks, even if its pid was in use before. */
void ledger_start_process(struct ledger *ledger, int32_t pid);
/* The blocks vanish with the old program: neither freed nor leaked. */
void ledger_exec(struct ledger *ledger, int32_t pid, nanoseconds time);

void ledger_allocate(struct ledger *ledger, struct heap *heap, struct block block);
/* Books the free of a block that has already left its heap. */
void ledger_book_free(struct ledger *ledger, const struct block *block, nanoseconds time);
/* Takes back an allocation that proved to be part of an enclosing call. */
void ledger_retract(struct ledger *ledger, struct heap *heap, struct block *block,
                    nanoseconds time);
/* Books the release of part of a block, which leaves it in `pieces` pieces. */
void ledger_book_trim(struct ledger *ledger, const struct block *block, uint64_t bytes,
                      unsigned pieces, nanoseconds time);

/* Call once, after the last event. */
void ledger_finish(struct ledger *ledger);

uint64_t ledger_allocations_of_size(const struct ledger *ledger, uint64_t size);
