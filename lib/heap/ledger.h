/* Books allocations and releases in a ledger's accounts.
 *
 * A free takes effect when it is called and an allocation when it returns, so an address is never
 * live twice, however threads interleave. Times count from the trace's first event and must not
 * decrease. */
#pragma once

#include "heap/accounts.h"

void ledger_deinit(struct ledger *ledger);

struct heap *ledger_heap(struct ledger *ledger, int32_t pid);
/* A new process starts with no blocks, even if its pid was in use before. */
void ledger_start_process(struct ledger *ledger, int32_t pid);
/* Changes no account: it only gives back memory. */
void ledger_end_process(struct ledger *ledger, int32_t pid);
/* Before that, if it is not the target. Its blocks stay unfreed, but leave the curves and peak. */
void ledger_end_child(struct ledger *ledger, int32_t pid, nanoseconds time);
/* The blocks vanish with the old program: neither freed nor leaked. */
void ledger_exec(struct ledger *ledger, int32_t pid, nanoseconds time);

void ledger_allocate(struct ledger *ledger, struct heap *heap, struct block block);
/* `old` has already left the heap. It counts as one free and one allocation. */
void ledger_resize(struct ledger *ledger, struct heap *heap, const struct block *old,
                   struct block block);
/* Books the free of a block that has already left its heap. */
void ledger_book_free(struct ledger *ledger, struct heap *heap, const struct block *block,
                      nanoseconds time);
void ledger_book_unknown_free(struct ledger *ledger, struct heap *heap, struct unknown_free freed);
/* Takes back the last few, which proved to be the allocator's own. All but `last` were repeats. */
void ledger_retract_unknown_frees(struct ledger *ledger, struct heap *heap, uint64_t count,
                                  struct unknown_free last);
/* Takes back an allocation that proved to be part of an enclosing call. */
void ledger_retract(struct ledger *ledger, struct heap *heap, struct block *block,
                    nanoseconds time);
/* Books the release of the addresses from `start` to `end`: part of a block, but not all. What is
 * left counts as allocated at its new size, and as two allocations if it is two pieces. */
void ledger_book_trim(struct ledger *ledger, struct heap *heap, const struct block *block,
                      uint64_t start, uint64_t end, nanoseconds time);

/* Call once, after the last event. */
void ledger_finish(struct ledger *ledger);
