/* Tells the ledger what a call did, once heap/pairing.h has matched it with its return. */
#pragma once

#include "heap/call_event.h"
#include "heap/ledger.h"

/* What is known of a call before it returns. */
struct call {
    enum role role;
    uint16_t function;
    uint64_t handle, size, old_size, flags, header, stack_pointer, position;

    bool holds_old;  /* `old` has left the heap until we know the outcome */
    bool is_covered; /* an enclosing resize answers for the handle, or a close has released it */
    struct block old;

    bool has_stored, has_inner, inner_failed;
    uint64_t stored;
    uint64_t inner_address, inner_position; /* the last block that a nested call returned */
};

struct outcome {
    struct ledger *ledger;
    struct heap *heap;
    const struct call *call;
    struct call *enclosing;         /* or NULL */
    const struct call_event *event; /* the return */
};

/* For any role but ROLE_CLOSE, which takes effect at its entry. Returns false if the call gave a
 * block whose address was not seen. */
bool outcome_book(const struct outcome *outcome);

/* The call released its handle, which the heap did not know. */
void outcome_book_unknown_free(const struct outcome *outcome);
