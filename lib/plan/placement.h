/* Where in a function its probes go. */
#pragma once

#include "plan/flow.h"

struct entry_needs {
    unsigned arguments;      /* a bit for each position that must still be in a register */
    bool needs_entry_depth;  /* for a return probe, or to be matched with the function's exits */
    unsigned skippable_null; /* the position of an argument whose being 0 makes the call a no-op */
};

struct entry_place {
    uint64_t address;
    struct flow_state state;
};

/* The first instruction that the kernel emulates, provided that every call reaches it exactly once
 * with nothing yet done; else the function's start. */
struct entry_place place_entry(const struct binary *binary, const struct flow *flow, uint64_t start,
                               struct entry_needs needs);

/* The `ret` instructions by which the function, or one that it jumps to, returns to its caller. */
bool is_exit(const struct flow_node *node);
/* Whether the instruction stores a register through the pointer that was that argument. */
bool is_store_through(const struct flow_node *node, unsigned position);

/* If the function does nothing but jump to another in the same file: that one. Else `start`. */
uint64_t follow_thunk(const struct binary *binary, uint64_t start);
