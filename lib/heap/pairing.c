#include "heap/pairing.h"

#include "arch/table.h"
#include "heap/descriptors.h"
#include "heap/outcome.h"
#include "heap/ranges.h"

enum {
    MAX_NESTING = 64,
};

/* Enough of an event to tell that another probe has fired for the same call. */
struct echo {
    uint32_t kind, source;
    uint64_t value;
};

struct thread_calls {
    int32_t pid, tid;
    struct heap *heap; /* NULL until it is looked up */
    ARRAY(struct call) calls;
    struct echo last;
    struct last_frees last_frees;
    uint64_t losses;
};

void pairing_deinit(struct pairing *pairing)
{
    ARRAY_FOR_EACH(thread, &pairing->threads) {
        ARRAY_FREE(&(*thread)->calls);
        free(*thread);
    }
    ARRAY_FREE(&pairing->threads);
    number_set_deinit(&pairing->tids);
    ARRAY_FREE(&pairing->untracked_by_function);
    free(pairing->recent_frees);
}

/* The outcome is unknown. Assume that it released what it was given: never invent a leak. */
OUT_OF_LINE static void abandon(struct ledger *ledger, struct heap *heap, const struct call *call,
                                nanoseconds time)
{
    ledger->totals.unpaired_entries++;
    if (call->holds_old)
        ledger_book_free(ledger, heap, &call->old, time);
    if (call->role == ROLE_UNMAP || call->role == ROLE_REMAP)
        ranges_unmap(ledger, heap, call->handle,
                     call->role == ROLE_UNMAP ? call->size : call->old_size, call->position, time);
}

static void abandon_down_to(struct ledger *ledger, struct thread_calls *thread, size_t depth,
                            nanoseconds time)
{
    while (thread->calls.count > depth)
        abandon(ledger, thread->heap, &thread->calls.items[--thread->calls.count], time);
}

OUT_OF_LINE static void end_thread(struct ledger *ledger, struct thread_calls *thread,
                                   nanoseconds time)
{
    abandon_down_to(ledger, thread, 0, time);
    ARRAY_FREE(&thread->calls);
    if (thread->heap)
        thread->heap->users--;
    thread->heap = NULL;
    thread->last = (struct echo){0};
    thread->last_frees = (struct last_frees){0};
}

static struct thread_calls *find_thread(const struct pairing *pairing, int32_t tid)
{
    uint32_t id = number_set_find(&pairing->tids, (uint32_t)tid);
    return id == NO_ID ? NULL : pairing->threads.items[id];
}

OUT_OF_LINE static struct thread_calls *add_thread(struct pairing *pairing, int32_t tid)
{
    if (!pairing->recent_frees) {
        pairing->recent_frees = must_alloc(1, sizeof *pairing->recent_frees);
        pairing->first_tid = tid;
    }
    pairing->has_several_threads |= tid != pairing->first_tid;
    number_set_add(&pairing->tids, (uint32_t)tid);
    struct thread_calls *thread = *ARRAY_PUSH(&pairing->threads, must_alloc(1, sizeof *thread));
    thread->tid = tid;
    return thread;
}

static struct thread_calls *thread_of(struct pairing *pairing, const struct call_event *event)
{
    struct thread_calls *thread = pairing->latest;
    if (!thread || thread->tid != event->tid)
        thread = find_thread(pairing, event->tid);
    if (UNLIKELY(!thread))
        thread = add_thread(pairing, event->tid);
    if (UNLIKELY(!thread->heap || thread->pid != event->pid || thread->losses != pairing->losses)) {
        end_thread(pairing->ledger, thread, event->time);
        thread->pid = event->pid;
        thread->heap = ledger_heap(pairing->ledger, event->pid);
        thread->heap->users++;
        thread->losses = pairing->losses;
    }
    pairing->latest = thread;
    pairing->latest_heap = thread->heap;
    return thread;
}

/* Two probes on one function, or a sized delete that goes on to free, or a free that starts again.
 */
static bool is_echo(struct thread_calls *thread, const struct call_event *event)
{
    const uint64_t *operands = event->operands;
    struct echo now = {
        .kind = event->role == ROLE_RELEASE
                    ? UINT32_MAX
                    : 1 + (uint32_t)event->function * PHASE_COUNT + event->phase,
        .source = event->source,
        .value = event->phase == PHASE_ENTRY ? operands[OPERAND_HANDLE] + operands[OPERAND_SIZE]
                                             : operands[OPERAND_RESULT],
    };
    bool echoes = now.kind == thread->last.kind && now.source != thread->last.source &&
                  now.value == thread->last.value;
    if (!echoes || event->role == ROLE_RELEASE)
        thread->last = now;
    return echoes;
}

static bool is_being_resized(const struct thread_calls *thread, uint64_t handle)
{
    ARRAY_FOR_EACH(call, &thread->calls)
        if (call->role == ROLE_RESIZE && call->handle == handle)
            return true;
    return false;
}

OUT_OF_LINE static void release_unknown(struct pairing *pairing, struct thread_calls *thread,
                                        const struct call_event *event, bool may_be_echo)
{
    uint64_t handle = event->operands[OPERAND_HANDLE];
    bool is_repeat = recent_frees_note(pairing->recent_frees, event->pid, handle);
    if (may_be_echo || is_being_resized(thread, handle))
        return;
    struct unknown_free freed = {handle, chunk_of_header(event->operands[OPERAND_HEADER]),
                                 event->time, is_repeat};
    ledger_book_unknown_free(pairing->ledger, thread->heap, freed);
    if (event->time >= pairing->ledger->filter.from)
        last_frees_add(&thread->last_frees, freed);
}

/* An echo finds its block gone. If the block is there, the address has been handed out again. */
static void release(struct pairing *pairing, struct thread_calls *thread,
                    const struct call_event *event, bool may_be_echo)
{
    uint64_t handle = event->operands[OPERAND_HANDLE];
    if (handle == event->operands[OPERAND_FAILURE])
        return;
    struct block block;
    if (heap_take(thread->heap, handle, &block)) {
        recent_frees_add(pairing->recent_frees, event->pid, handle);
        ledger_book_free(pairing->ledger, thread->heap, &block, event->time);
    } else {
        release_unknown(pairing, thread, event, may_be_echo);
    }
}

/* Gives up the pending calls that a new entry proves to be over. */
static void abandon_ended_calls(struct pairing *pairing, struct thread_calls *thread,
                                const struct call_event *event)
{
    uint64_t stack_pointer = event->operands[OPERAND_STACK_POINTER];
    for (size_t depth = 0; depth < thread->calls.count; depth++) {
        const struct call *call = &thread->calls.items[depth];
        if (call->function != event->function ||
            (stack_pointer ? call->stack_pointer > stack_pointer : pairing->may_recurse))
            continue;
        abandon_down_to(pairing->ledger, thread, depth, event->time);
        /* One entry point jumped to another, or an exception left it: neither is an oddity. */
        pairing->ledger->totals.unpaired_entries -= stack_pointer != 0;
    }
    if (thread->calls.count == MAX_NESTING) {
        abandon(pairing->ledger, thread->heap, &thread->calls.items[0], event->time);
        ARRAY_SPLICE(&thread->calls, 0, 1, 0);
    }
}

static void enter(struct pairing *pairing, struct thread_calls *thread,
                  const struct call_event *event)
{
    const uint64_t *operands = event->operands;
    if (thread->calls.count > 0)
        abandon_ended_calls(pairing, thread, event);
    bool is_covered =
        event->role == ROLE_RESIZE && is_being_resized(thread, operands[OPERAND_HANDLE]);

    thread->last_frees = (struct last_frees){0};
    if (event->role == ROLE_RESIZE)
        recent_frees_add(pairing->recent_frees, event->pid, operands[OPERAND_HANDLE]);

    ARRAY_RESERVE(&thread->calls, thread->calls.count + 1);
    struct call *call = &thread->calls.items[thread->calls.count++];
    call->role = event->role;
    call->function = event->function;
    call->handle = operands[OPERAND_HANDLE];
    call->old_size = operands[OPERAND_OLD_SIZE];
    call->flags = operands[OPERAND_FLAGS];
    call->header = operands[OPERAND_HEADER];
    call->stack_pointer = operands[OPERAND_STACK_POINTER];
    call->position = event->position;
    call->has_stored = call->has_inner = call->inner_failed = false;
    if (__builtin_mul_overflow(operands[OPERAND_SIZE], operands[OPERAND_ELEMENTS], &call->size))
        call->size = UINT64_MAX;

    call->holds_old =
        event->role == ROLE_RESIZE && heap_take(thread->heap, call->handle, &call->old);
    call->is_covered = is_covered && !call->holds_old;
    if (UNLIKELY(event->role == ROLE_CLOSE))
        call->is_covered =
            descriptors_close(pairing->ledger, thread->heap, call->handle, event->time);
}

static struct call *find_call(const struct thread_calls *thread, const struct call_event *event)
{
    for (size_t depth = thread->calls.count; depth-- > 0;) {
        struct call *call = &thread->calls.items[depth];
        if (call->function == event->function &&
            (event->phase == PHASE_OUT ||
             call->stack_pointer == event->operands[OPERAND_STACK_POINTER]))
            return call;
    }
    return NULL;
}

OUT_OF_LINE static void count_untracked(struct pairing *pairing, uint16_t function)
{
    pairing->ledger->totals.untracked_allocations++;
    ++*ARRAY_AT_GROWING(&pairing->untracked_by_function, function);
}

/* Only a number's first close can be that of a descriptor from before the trace. */
OUT_OF_LINE static void finish_close(struct pairing *pairing, const struct outcome *outcome)
{
    const struct call *call = outcome->call;
    bool has_closed = (uint32_t)outcome->event->operands[OPERAND_RESULT] == 0;
    if (!call->is_covered && !has_closed)
        return;
    bool is_repeat = recent_frees_note(pairing->recent_frees, outcome->event->pid, call->handle);
    if (!call->is_covered && is_repeat)
        pairing->unseen_opens++;
    else if (!call->is_covered)
        outcome_book_unknown_free(outcome);
}

/* A function whose `ret` instructions are probed has jumped to one with a return probe, which has
 * put the start of a page in place of the caller. That one's return follows, with the true stack.
 * A real caller may start a page too, but then the inner call is open only if events were lost. */
static bool has_handed_over(const struct thread_calls *thread, const struct call *call,
                            const struct call_event *event)
{
    const struct call *inner = ARRAY_LAST(&thread->calls);
    uint64_t caller = event->operands[OPERAND_CALLER];
    return inner == call + 1 && inner->stack_pointer == 0 && call->role == ROLE_ACQUIRE &&
           caller != 0 && caller % ARCH_SMALLEST_PAGE == 0;
}

static void leave(struct pairing *pairing, struct thread_calls *thread,
                  const struct call_event *event)
{
    struct ledger *ledger = pairing->ledger;
    const struct call *call = find_call(thread, event);
    if (!call) {
        /* A `ret` instruction may be shared with calls that we do not trace. */
        ledger->totals.unpaired_returns += event->operands[OPERAND_STACK_POINTER] == 0;
        return;
    }
    size_t depth = (size_t)(call - thread->calls.items);
    if (UNLIKELY(has_handed_over(thread, call, event))) {
        ARRAY_SPLICE(&thread->calls, depth, 1, 0);
        return;
    }
    abandon_down_to(ledger, thread, depth + 1, event->time);
    thread->calls.count--;

    struct call *enclosing = thread->calls.count > 0 ? ARRAY_LAST(&thread->calls) : NULL;
    struct outcome outcome = {ledger, thread->heap, call, enclosing, event};
    if (call->role == ROLE_CLOSE)
        finish_close(pairing, &outcome);
    else if (!outcome_book(&outcome))
        count_untracked(pairing, call->function);
}

static void note_store(const struct thread_calls *thread, const struct call_event *event)
{
    struct call *call = find_call(thread, event);
    if (call) {
        call->has_stored = true;
        call->stored = event->operands[OPERAND_RESULT];
    }
}

/* Without a selector, all three are 0. */
static bool is_selected(const uint64_t *operands)
{
    return operands[OPERAND_SELECTOR] == operands[OPERAND_CHOICE] ||
           operands[OPERAND_SELECTOR] == operands[OPERAND_OTHER_CHOICE];
}

FLATTEN void pairing_handle(struct pairing *pairing, const struct call_event *event)
{
    if (UNLIKELY(!is_selected(event->operands)))
        return;
    struct thread_calls *thread = thread_of(pairing, event);
    bool echoes = is_echo(thread, event);
    if (event->role == ROLE_RELEASE)
        release(pairing, thread, event, echoes);
    else if (UNLIKELY(echoes))
        return;
    else if (event->phase == PHASE_RETURN)
        leave(pairing, thread, event);
    else if (event->phase == PHASE_OUT)
        note_store(thread, event);
    else if (UNLIKELY(event->role == ROLE_CLOSE_RANGE))
        descriptors_close_range(pairing->ledger, thread->heap, event->operands, event->time);
    else if (event->role != ROLE_UNSEEN)
        enter(pairing, thread, event);
    else if (thread->calls.count == 0)
        count_untracked(pairing, event->function);
}

bool pairing_is_busy(const struct pairing *pairing, int32_t tid)
{
    const struct thread_calls *thread = find_thread(pairing, tid);
    return thread && thread->calls.count > 0 && thread->losses == pairing->losses;
}

void pairing_note_loss(struct pairing *pairing)
{
    pairing->losses++;
}

static void retract_frees_of_cache(struct ledger *ledger, const struct thread_calls *thread,
                                   enum thread_ending ending)
{
    uint64_t count = last_frees_of_cache(thread->last_frees, ending);
    if (count > 0 && thread->tid != thread->pid)
        ledger_retract_unknown_frees(ledger, thread->heap, count, thread->last_frees.last);
}

void pairing_end_thread(struct pairing *pairing, int32_t tid, enum thread_ending ending,
                        nanoseconds time)
{
    uint32_t id = number_set_find(&pairing->tids, (uint32_t)tid);
    if (id == NO_ID)
        return;
    AUTO_FREE struct thread_calls *thread = pairing->threads.items[id];
    retract_frees_of_cache(pairing->ledger, thread, ending);
    end_thread(pairing->ledger, thread, time);
    number_set_remove(&pairing->tids, id);
    ARRAY_REMOVE_UNORDERED(&pairing->threads, id);
    pairing->latest = NULL;
}

void pairing_exec(struct pairing *pairing, int32_t pid, nanoseconds time)
{
    /* The other threads have had their exits. */
    pairing_end_thread(pairing, pid, ENDS_PLAINLY, time);
    ledger_exec(pairing->ledger, pid, time);
}

void pairing_finish(struct pairing *pairing, enum thread_ending ending, nanoseconds time)
{
    ARRAY_FOR_EACH(thread, &pairing->threads) {
        retract_frees_of_cache(pairing->ledger, *thread, ending);
        end_thread(pairing->ledger, *thread, time);
    }
    ledger_finish(pairing->ledger);
}
