#include "heap/outcome.h"

#include "heap/descriptors.h"
#include "heap/ranges.h"

enum {
    REMAP_KEEPS_OLD = 4, /* MREMAP_DONTUNMAP */
};

static void count_failure(const struct outcome *outcome)
{
    outcome->ledger->totals.failed_allocations += !outcome->call->inner_failed;
    if (outcome->enclosing)
        outcome->enclosing->inner_failed = true;
}

static struct block new_block(const struct outcome *outcome, uint64_t address)
{
    const struct call_event *event = outcome->event;
    return (struct block){address,         outcome->call->size, event->time,
                          event->position, event->site,         event->tid};
}

/* An aligned allocator may return an address inside the block that it took from malloc. */
static void retract_inner(const struct outcome *outcome, uint64_t address)
{
    const struct call *call = outcome->call;
    struct block *inner = call->has_inner ? heap_find(outcome->heap, call->inner_address) : NULL;
    if (inner && inner->position == call->inner_position &&
        address - inner->address < MAX(inner->size, 1))
        ledger_retract(outcome->ledger, outcome->heap, inner, outcome->event->time);
}

void outcome_book_unknown_free(const struct outcome *outcome)
{
    const struct call *call = outcome->call;
    ledger_book_unknown_free(outcome->ledger, outcome->heap,
                             (struct unknown_free){call->handle, chunk_of_header(call->header),
                                                   .time = outcome->event->time});
}

static void release_old(const struct outcome *outcome)
{
    const struct call *call = outcome->call;
    if (call->holds_old)
        ledger_book_free(outcome->ledger, outcome->heap, &call->old, outcome->event->time);
    else if (call->role == ROLE_RESIZE && !call->is_covered &&
             call->handle != outcome->event->operands[OPERAND_FAILURE])
        outcome_book_unknown_free(outcome);
}

static void acquire(const struct outcome *outcome, uint64_t address)
{
    retract_inner(outcome, address);
    struct heap *heap = outcome->heap;
    if (outcome->call->holds_old) {
        ledger_resize(outcome->ledger, heap, &outcome->call->old, new_block(outcome, address));
    } else {
        release_old(outcome);
        ledger_allocate(outcome->ledger, heap, new_block(outcome, address));
    }

    struct call *enclosing = outcome->enclosing;
    if (enclosing) {
        enclosing->has_inner = true;
        enclosing->inner_address = address;
        enclosing->inner_position = outcome->event->position;
    }
}

static void finish_without_block(const struct outcome *outcome)
{
    const struct call *call = outcome->call;
    struct heap *heap = outcome->heap;
    if (call->size > 0)
        count_failure(outcome);
    if (call->size > 0 && call->holds_old && !heap_find(heap, call->old.address))
        heap_insert(heap, &call->old);
    else if (call->size == 0 || call->holds_old)
        release_old(outcome); /* realloc(p, 0) frees */
}

static bool finish_store(const struct outcome *outcome)
{
    const struct call *call = outcome->call;
    if ((uint32_t)outcome->event->operands[OPERAND_RESULT] != 0)
        count_failure(outcome);
    else if (call->has_stored && call->stored != 0)
        acquire(outcome, call->stored);
    else if (!call->has_stored && call->has_inner)
        acquire(outcome, call->inner_address);
    else if (!call->has_stored)
        return false;
    return true;
}

static void finish_range_call(const struct outcome *outcome)
{
    const struct call *call = outcome->call;
    const struct call_event *event = outcome->event;
    uint64_t result = event->operands[OPERAND_RESULT];
    if (call->role == ROLE_UNMAP ? (uint32_t)result != 0
                                 : result == event->operands[OPERAND_FAILURE]) {
        if (call->role != ROLE_UNMAP)
            count_failure(outcome);
        return;
    }

    uint64_t released = call->role == ROLE_UNMAP ? call->size : call->old_size;
    if (call->role != ROLE_MAP && released > 0 && !(call->flags & REMAP_KEEPS_OLD) &&
        !ranges_unmap(outcome->ledger, outcome->heap, call->handle, released, call->position,
                      event->time))
        outcome_book_unknown_free(outcome);
    if (call->role != ROLE_UNMAP)
        ranges_map(outcome->ledger, outcome->heap, new_block(outcome, result));
}

static void finish_dup(const struct outcome *outcome)
{
    const struct call_event *event = outcome->event;
    uint64_t result = event->operands[OPERAND_RESULT];
    if ((int32_t)result < 0) {
        count_failure(outcome);
    } else if (result != outcome->call->handle) {
        retract_inner(outcome, result);
        descriptors_close(outcome->ledger, outcome->heap, result, event->time);
        acquire(outcome, result);
    }
}

static bool finish_pipe(const struct outcome *outcome)
{
    const uint64_t *operands = outcome->event->operands;
    if ((uint32_t)operands[OPERAND_RESULT] != 0) {
        count_failure(outcome);
    } else if ((int32_t)operands[OPERAND_FIRST_END] < 0) {
        return outcome->call->has_inner;
    } else if (!outcome->call->has_inner ||
               outcome->call->inner_address != operands[OPERAND_SECOND_END]) {
        /* Else an inner call made the pipe, and keeps it. */
        acquire(outcome, operands[OPERAND_FIRST_END]);
        acquire(outcome, operands[OPERAND_SECOND_END]);
    }
    return true;
}

FLATTEN bool outcome_book(const struct outcome *outcome)
{
    const enum role role = outcome->call->role;
    const uint64_t *operands = outcome->event->operands;
    if (role == ROLE_STORE)
        return finish_store(outcome);
    if (role == ROLE_PIPE)
        return finish_pipe(outcome);
    if (role == ROLE_DUP)
        finish_dup(outcome);
    else if (role != ROLE_ACQUIRE && role != ROLE_RESIZE)
        finish_range_call(outcome);
    else if (operands[OPERAND_RESULT] == operands[OPERAND_FAILURE])
        finish_without_block(outcome);
    else if (UNLIKELY(operands[OPERAND_UNSAMPLED]))
        release_old(outcome);
    else
        acquire(outcome, operands[OPERAND_RESULT]);
    return true;
}
