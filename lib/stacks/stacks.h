/* Interns frames and backtraces, so that a block's whole stack costs it one small id. */
#pragma once

#include "base/ids.h"
#include "base/intern.h"

enum {
    STACK_MAX_DEPTH = 4096
};

/* Recordings hold these numbers: add to the end. */
enum stack_end {
    STACK_END_UNKNOWN, /* a chain that somebody else walked, and that simply stops */
    STACK_END_COMPLETE,
    STACK_END_SNAPSHOT,      /* deeper than the copied stack memory */
    STACK_END_NO_FILE,       /* a module's file is missing or differs */
    STACK_END_NO_RULES,      /* code without usable unwind information */
    STACK_END_LEFT_CODE,     /* the next address lies in no executable mapping */
    STACK_END_PENDING_PROBE, /* a return probe has replaced a return address */
    STACK_END_OTHER_STACK,   /* it goes on in memory that was not copied, as under sigaltstack */
    STACK_END_TOO_DEEP,      /* more than STACK_MAX_DEPTH frames */
    STACK_END_NOT_RECORDED,  /* the event has no stack */
    STACK_END_ABSENT_PAGE,   /* the kernel stopped copying at a stack page that is not in memory */
    STACK_END_COUNT,
    STACK_GOES_ON, /* no end: a step of the unwinder succeeded. No stack keeps this. */
};

const char *stack_end_name(enum stack_end end);

/* A call in progress. Frames are compared as bytes, so there must be no padding. */
struct frame {
    /* Inside the call instruction: an offset in the module's file, or else an address. */
    uint64_t offset;
    /* Only from text, where perf has resolved them; strings come from stacks_keep_name. */
    const char *function, *file;
    uint32_t line;
    module_id module; /* NO_MODULE if unknown */
    uint32_t is_from_text, is_inlined;
};

struct stack {
    const frame_id *frames; /* innermost first */
    size_t depth;
    enum stack_end end;
};

/* All zeros is empty. */
struct stacks {
    struct string_set frames, stacks, names;
    ARRAY(uint8_t) ends;
};

void stacks_deinit(struct stacks *stacks);

/* NULL for an empty name. */
const char *stacks_keep_name(struct stacks *stacks, const char *name, size_t length);
frame_id stacks_intern_frame(struct stacks *stacks, const struct frame *frame);
/* The frames alone make a stack's identity; the end is that of its first appearance. */
stack_id stacks_intern(struct stacks *stacks, struct stack stack);

static inline const struct frame *stacks_frame(const struct stacks *stacks, frame_id id)
{
    return (const struct frame *)stacks->frames.strings.items[id].bytes;
}

struct stack stacks_get(const struct stacks *stacks, stack_id id);
