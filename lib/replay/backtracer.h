/* Turns a sample's stack, in whatever form it was recorded, into the id of an interned backtrace.
 */
#pragma once

#include "trace/record.h"
#include "unwind/unwinder.h"

/* How far a thread's stack reaches. */
struct stack_extent {
    uint64_t top;     /* seen by a complete walk, or 0 */
    uint64_t deepest; /* the lowest start of a snapshot that was too small, or 0 */
};

struct text_stack {
    stack_id stack;
    uint64_t caller; /* the hint that it was made with */
};

struct chain_cache;

struct backtracer {
    struct modules *modules;
    struct stacks *stacks;
    struct address_spaces spaces;
    struct unwinder unwinder;

    struct chain_cache *chains;
    struct string_set texts; /* recent stacks in text form, which need not be parsed again */
    ARRAY(struct text_stack) stack_of_text;

    bool lacks_offsets;      /* text had a frame with a module, but no name and no offset in it */
    size_t largest_snapshot; /* 0 if the trace has none */
    struct number_set threads;
    ARRAY(struct stack_extent) extents;
};

/* What a sample's fields add to its stack. */
struct stack_hints {
    uint64_t caller;    /* if the probe is on a `ret` inside the allocator: the return address */
    enum stack_end end; /* if the recorder has unwound it */
};

void backtracer_init(struct backtracer *backtracer, struct modules *modules, struct stacks *stacks);
void backtracer_deinit(struct backtracer *backtracer);

/* Follows mappings and tasks; ignores other records. Returns whether this one ends a process. */
bool backtracer_follow(struct backtracer *backtracer, const struct record *record);
stack_id backtracer_intern(struct backtracer *backtracer, const struct record *sample,
                           struct stack_hints hints);

/* The snapshot size that would have held every stack that was cut, or 0 if the trace cannot tell.
 */
uint64_t backtracer_needed_snapshot(const struct backtracer *backtracer);
