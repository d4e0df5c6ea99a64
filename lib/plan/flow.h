/* Follows a function's control flow from its entry, tail calls included, tracking where its
 * arguments and its stack pointer are. Following the flow is what makes every address found a true
 * instruction boundary. */
#pragma once

#include "plan/binary.h"

enum value_kind {
    VALUE_UNKNOWN,
    VALUE_ARGUMENT,
    VALUE_STACK
};

struct value {
    enum value_kind kind;
    /* The argument's position from 1, or the distance from the entry's stack pointer. */
    int64_t number;
};

enum {
    FLOW_MAX_SPILLS = 12
};

struct flow_state {
    struct value registers[ARCH_MAX_REGISTERS];
    struct spill {
        int64_t place; /* on the stack */
        struct value value;
    } spills[FLOW_MAX_SPILLS];
};

struct flow_state flow_entry_state(void);
void flow_step(struct flow_state *state, const struct instruction *instruction);
bool flow_holds_argument(const struct flow_state *state, unsigned number, unsigned position);
/* NO_REGISTER if no register has it any more. */
unsigned flow_find_argument(const struct flow_state *state, unsigned position);
bool flow_is_at_entry_depth(const struct flow_state *state);

struct flow_node {
    struct instruction instruction;
    struct flow_state state; /* what holds before it on every path */
    bool is_jumped_to;
    bool calls_again; /* it is a tail call of the function itself */
};

struct flow {
    const struct binary *binary;
    ARRAY(struct flow_node) nodes;
    struct number_set addresses;
    ARRAY(uint32_t) pending; /* the nodes to visit, while it is explored */
    bool is_complete;        /* no path goes where we cannot follow */
};

void flow_explore(struct flow *flow, const struct binary *binary, uint64_t entry);
/* Also takes in the rest of each function that it enters, such as the code of a `catch`, to which
 * no instruction leads. Little is then known of the states. */
void flow_explore_whole(struct flow *flow, const struct binary *binary, uint64_t entry);
void flow_deinit(struct flow *flow);

/* Where a jump leads, through the PLT too; false if that is unknown or in another file. */
bool flow_jump_destination(const struct binary *binary, const struct instruction *jump,
                           uint64_t *destination);
