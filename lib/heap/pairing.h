/* Pairs each thread's calls with their returns and tells the ledger what they did.
 *
 * Calls nest: realloc(NULL, n) enters malloc, and the outermost call owns the block. But an entry
 * may never return (attaching, loss, longjmp, exceptions), and must not swallow the calls after
 * it. So an inner call's block is booked like any other, and retracted if the enclosing call then
 * returns the same memory.
 *
 * realloc may give its old address to another thread before it returns. The old block therefore
 * leaves the heap at entry, and goes back if the call fails. */
#pragma once

#include "heap/call_event.h"
#include "heap/ledger.h"
#include "heap/thread_cache.h"

struct thread_calls;

/* Set the first two members and leave the rest zero. */
struct pairing {
    struct ledger *ledger;
    bool may_recurse; /* else a function entered again has been left without our seeing it */

    struct number_set tids; /* of the threads that have had events and have not exited */
    ARRAY(struct thread_calls *) threads;
    struct thread_calls *latest;
    const struct heap *latest_heap; /* that thread's */
    int32_t first_tid;
    bool has_several_threads; /* those that have exited count too */
    uint64_t losses;
    uint64_t unseen_opens; /* descriptors that were closed, neither seen opened nor older */
    struct recent_frees *recent_frees;
    ARRAY(uint64_t) untracked_by_function;
};

void pairing_deinit(struct pairing *pairing);

/* One resource's roles are either all of ranges or all of blocks. */
void pairing_handle(struct pairing *pairing, const struct call_event *event);

/* An event for that block will come soon, and likely in the process of the latest. */
static ALWAYS_INLINE void pairing_foresee(const struct pairing *pairing, uint64_t address)
{
    if (pairing->latest)
        table_prefetch(&pairing->latest_heap->table, hash_number(address));
}

/* Whether the thread is inside a call. */
bool pairing_is_busy(const struct pairing *pairing, int32_t tid);

/* Events were lost: a pending entry may no longer belong to the next return. */
void pairing_note_loss(struct pairing *pairing);
/* The thread has ended, or its id now means another. */
void pairing_end_thread(struct pairing *pairing, int32_t tid, enum thread_ending ending,
                        nanoseconds time);
void pairing_exec(struct pairing *pairing, int32_t pid, nanoseconds time);
/* `ending` is for the threads that are left. */
void pairing_finish(struct pairing *pairing, enum thread_ending ending, nanoseconds time);
