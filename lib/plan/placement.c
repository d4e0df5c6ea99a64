#include "plan/placement.h"

static bool meets_needs(const struct flow_state *state, struct entry_needs needs)
{
    for (unsigned position = 1; position <= ARCH_MAX_ARGUMENTS; position++)
        if (needs.arguments >> position & 1 && flow_find_argument(state, position) == NO_REGISTER)
            return false;
    return !needs.needs_entry_depth || flow_is_at_entry_depth(state);
}

/* Until memory is written, no other thread can tell that the call has begun. */
static bool is_harmless(const struct instruction *instruction)
{
    enum instruction_kind kind = instruction->kind;
    return !instruction->uses_return_address &&
           (kind == INSTRUCTION_COMPUTE || kind == INSTRUCTION_COPY || kind == INSTRUCTION_LOAD ||
            kind == INSTRUCTION_TEST);
}

static bool is_about_null(const struct flow_node *node, struct entry_needs needs)
{
    return flow_holds_argument(&node->state, node->instruction.source, needs.skippable_null);
}

struct entry_place place_entry(const struct binary *binary, const struct flow *flow, uint64_t start,
                               struct entry_needs needs)
{
    struct entry_place best = {start, flow_entry_state()};
    bool flags_tell_null = false;
    for (uint64_t address = start;;) {
        uint32_t id = number_set_find(&flow->addresses, address);
        const struct flow_node *node = id == NO_ID ? NULL : &flow->nodes.items[id];
        if (!node || (node->is_jumped_to && address != start) ||
            binary_has_entry_within(binary, start, address) || !meets_needs(&node->state, needs))
            return best;

        const struct instruction *instruction = &node->instruction;
        if (instruction->is_emulated)
            best = (struct entry_place){address, node->state};
        /* Beyond free's test for NULL there may be a place that such calls never reach. */
        bool skips_null =
            instruction->branches_if_zero &&
            (instruction->source == NO_REGISTER ? flags_tell_null : is_about_null(node, needs));
        if (!skips_null && !is_harmless(instruction))
            return best;
        bool tests_null = instruction->kind == INSTRUCTION_TEST && is_about_null(node, needs);
        flags_tell_null = tests_null || (flags_tell_null && instruction->keeps_flags);
        address = instruction->next;
    }
}

bool is_exit(const struct flow_node *node)
{
    bool depth_is_unknown = node->state.registers[arch_host()->stack_pointer].kind != VALUE_STACK;
    return node->instruction.kind == INSTRUCTION_RETURN &&
           (depth_is_unknown || flow_is_at_entry_depth(&node->state));
}

bool is_store_through(const struct flow_node *node, unsigned position)
{
    const struct instruction *instruction = &node->instruction;
    return instruction->kind == INSTRUCTION_STORE && instruction->offset == 0 &&
           instruction->source != NO_REGISTER &&
           flow_holds_argument(&node->state, instruction->target, position);
}

uint64_t follow_thunk(const struct binary *binary, uint64_t start)
{
    enum {
        MAX_STEPS = 8
    };
    uint64_t function = start;
    uint64_t address = start;
    struct instruction instruction;
    for (int step = 0; step < MAX_STEPS && binary_decode(binary, address, &instruction); step++) {
        if (instruction.kind == INSTRUCTION_COMPUTE && instruction.written == 0)
            address = instruction.next;
        else if (instruction.kind != INSTRUCTION_BRANCH &&
                 flow_jump_destination(binary, &instruction, &address))
            function = address;
        else
            break;
        if (address == function && binary_has_entry_within(binary, function - 1, function))
            return function;
    }
    return start;
}
