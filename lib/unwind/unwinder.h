/* Turns a chain of addresses, or registers and stack memory, into frames. It knows neither perf
 * nor symbols.
 *
 * A return address points after its call, perhaps into another function or line, so a frame is
 * made from the byte before it. An exact address, where a signal or a probe stopped the thread, is
 * used as it is. */
#pragma once

#include "elf/address_space.h"
#include "unwind/rule.h"

struct walk {
    frame_id frames[STACK_MAX_DEPTH];
    uint64_t addresses[STACK_MAX_DEPTH]; /* all as return addresses: one past each frame's byte */
    size_t depth;
    enum stack_end end;
    uint64_t bottom, top; /* of a snapshot: the stack pointers of the first frame and the last */
};

struct located_address;

struct unwinder {
    const struct arch *arch; /* the host's, unless it is changed before the first walk */
    struct modules *modules;
    struct stacks *stacks;
    struct located_address *cache;
    ARRAY(struct rule) rule_of_frame;
    struct walk *walk; /* the latest result */
};

void unwinder_init(struct unwinder *unwinder, struct modules *modules, struct stacks *stacks);
void unwinder_deinit(struct unwinder *unwinder);

/* Cuts the chain where it leaves executable mappings: without frame pointers the rest is garbage
 * that would split one site into many. `addresses` are return addresses, and may be unaligned. */
const struct walk *unwind_chain(struct unwinder *unwinder, const struct address_space *space,
                                const void *addresses, size_t count);

/* Memory from the stack pointer up. */
struct stack_copy {
    const void *bytes;
    size_t size;
    bool is_full;   /* it is as large as was asked for */
    bool is_at_ret; /* it was taken at a `ret` instruction, where no frame is left */
};

/* The instruction pointer is a return address, as it is in a return probe, unless `is_exact`. */
const struct walk *unwind_snapshot(struct unwinder *unwinder, const struct address_space *space,
                                   struct registers registers, bool is_exact,
                                   struct stack_copy stack);
