#include "plan/flow.h"

enum {
    MAX_NODES = 50000,
    WORD = 8
};

static const struct value unknown = {VALUE_UNKNOWN, 0};

static bool same_value(struct value a, struct value b)
{
    return a.kind == b.kind && a.number == b.number;
}

struct flow_state flow_entry_state(void)
{
    struct flow_state state = {0};
    state.registers[arch_host()->stack_pointer] = (struct value){VALUE_STACK, 0};
    for (unsigned i = 0; i < arch_host()->argument_count; i++)
        state.registers[arch_host()->arguments[i]] = (struct value){VALUE_ARGUMENT, i + 1};
    return state;
}

bool flow_holds_argument(const struct flow_state *state, unsigned number, unsigned position)
{
    return same_value(state->registers[number], (struct value){VALUE_ARGUMENT, position});
}

unsigned flow_find_argument(const struct flow_state *state, unsigned position)
{
    unsigned usual = arch_host()->arguments[position - 1];
    if (flow_holds_argument(state, usual, position))
        return usual;
    for (unsigned number = 0; number < ARCH_MAX_REGISTERS; number++)
        if (flow_holds_argument(state, number, position))
            return number;
    return NO_REGISTER;
}

bool flow_is_at_entry_depth(const struct flow_state *state)
{
    return same_value(state->registers[arch_host()->stack_pointer], (struct value){VALUE_STACK, 0});
}

static struct value value_of(const struct flow_state *state, unsigned number, int64_t offset)
{
    struct value value = number == NO_REGISTER ? unknown : state->registers[number];
    if (value.kind == VALUE_STACK)
        value.number += offset;
    return value.kind == VALUE_STACK || offset == 0 ? value : unknown;
}

static struct value load(const struct flow_state *state, struct value address)
{
    for (unsigned i = 0; i < FLOW_MAX_SPILLS && address.kind == VALUE_STACK; i++)
        if (state->spills[i].value.kind != VALUE_UNKNOWN &&
            state->spills[i].place == address.number)
            return state->spills[i].value;
    return unknown;
}

static void forget_spills(struct flow_state *state, struct value address, unsigned width)
{
    for (struct spill *spill = state->spills; spill < state->spills + FLOW_MAX_SPILLS; spill++)
        if (address.kind == VALUE_STACK && spill->place > address.number - WORD &&
            spill->place < address.number + width)
            spill->value = unknown;
}

static void store(struct flow_state *state, struct value address, struct value value)
{
    forget_spills(state, address, WORD);
    if (address.kind != VALUE_STACK || value.kind != VALUE_ARGUMENT)
        return;
    for (struct spill *spill = state->spills; spill < state->spills + FLOW_MAX_SPILLS; spill++) {
        if (spill->value.kind == VALUE_UNKNOWN) {
            *spill = (struct spill){address.number, value};
            return;
        }
    }
}

static void assign(struct flow_state *state, unsigned number, struct value value)
{
    if (number != NO_REGISTER)
        state->registers[number] = value;
}

static void clobber(struct flow_state *state, register_set registers)
{
    for (unsigned number = 0; number < ARCH_MAX_REGISTERS; number++)
        if (registers >> number & 1)
            state->registers[number] = unknown;
}

static void pop(struct flow_state *state, unsigned target)
{
    unsigned top = arch_host()->stack_pointer;
    struct value popped = load(state, state->registers[top]);
    state->registers[top] = value_of(state, top, WORD);
    assign(state, target, popped);
}

static void step_load(struct flow_state *state, const struct instruction *step)
{
    struct value first = load(state, value_of(state, step->source, step->offset));
    struct value second = load(state, value_of(state, step->source, step->offset + WORD));
    struct value base = value_of(state, step->source, step->base_step);
    clobber(state, step->written);
    if (step->base_step != 0)
        assign(state, step->source, base);
    assign(state, step->target, first);
    assign(state, step->second, second);
}

static void step_store(struct flow_state *state, const struct instruction *step)
{
    struct value address = value_of(state, step->target, step->offset);
    forget_spills(state, address, step->width);
    store(state, address, value_of(state, step->source, 0));
    if (step->second != NO_REGISTER)
        store(state, value_of(state, step->target, step->offset + WORD),
              value_of(state, step->second, 0));
    assign(state, step->target, value_of(state, step->target, step->base_step));
}

void flow_step(struct flow_state *state, const struct instruction *instruction)
{
    const struct arch *arch = arch_host();
    unsigned top = arch->stack_pointer;
    switch (instruction->kind) {
    case INSTRUCTION_COPY:
        state->registers[instruction->target] =
            value_of(state, instruction->source, instruction->offset);
        break;
    case INSTRUCTION_LOAD:
        step_load(state, instruction);
        break;
    case INSTRUCTION_STORE:
        step_store(state, instruction);
        break;
    case INSTRUCTION_PUSH:
        store(state, value_of(state, top, -WORD), value_of(state, instruction->source, 0));
        state->registers[top] = value_of(state, top, -WORD);
        break;
    case INSTRUCTION_LEAVE:
        state->registers[top] = state->registers[arch->frame_pointer];
        pop(state, arch->frame_pointer);
        break;
    case INSTRUCTION_POP:
        pop(state, instruction->target);
        break;
    case INSTRUCTION_CALL:
        clobber(state, ~(arch->callee_saved | REGISTER_BIT(top)));
        break;
    default:
        clobber(state, instruction->written);
    }
}

/* Keeps what both states agree on. Returns whether anything was given up. */
static bool merge(struct flow_state *state, const struct flow_state *other)
{
    bool changed = false;
    for (unsigned number = 0; number < ARCH_MAX_REGISTERS; number++) {
        struct value *value = &state->registers[number];
        if (value->kind != VALUE_UNKNOWN && !same_value(*value, other->registers[number])) {
            *value = unknown;
            changed = true;
        }
    }
    for (struct spill *spill = state->spills; spill < state->spills + FLOW_MAX_SPILLS; spill++) {
        if (spill->value.kind != VALUE_UNKNOWN &&
            !same_value(spill->value, load(other, (struct value){VALUE_STACK, spill->place}))) {
            spill->value = unknown;
            changed = true;
        }
    }
    return changed;
}

static void reach(struct flow *flow, uint64_t address, const struct flow_state *state, bool by_jump)
{
    uint32_t id = number_set_find(&flow->addresses, address);
    if (id != NO_ID) {
        flow->nodes.items[id].is_jumped_to |= by_jump;
        if (merge(&flow->nodes.items[id].state, state))
            ARRAY_PUSH(&flow->pending, id);
        return;
    }
    struct flow_node node = {.state = *state, .is_jumped_to = by_jump};
    if (flow->nodes.count == MAX_NODES ||
        !binary_decode(flow->binary, address, &node.instruction)) {
        flow->is_complete = false;
        return;
    }
    ARRAY_PUSH(&flow->nodes, node);
    ARRAY_PUSH(&flow->pending, number_set_add(&flow->addresses, address));
}

bool flow_jump_destination(const struct binary *binary, const struct instruction *jump,
                           uint64_t *destination)
{
    *destination = jump->destination;
    if (jump->kind == INSTRUCTION_SLOT_JUMP)
        return binary_resolve_slot(binary, jump->destination, destination);
    return jump->kind == INSTRUCTION_JUMP || jump->kind == INSTRUCTION_BRANCH;
}

static bool is_tail_call_of_entry(const struct flow *flow, const struct flow_node *node)
{
    uint64_t destination;
    return node->instruction.kind != INSTRUCTION_BRANCH && flow_is_at_entry_depth(&node->state) &&
           flow_jump_destination(flow->binary, &node->instruction, &destination) &&
           destination == flow->nodes.items[0].instruction.address;
}

static void visit(struct flow *flow, uint32_t id)
{
    struct flow_node node = flow->nodes.items[id];
    /* The new call has arguments of its own, so nothing that is known at the entry is given up. */
    flow->nodes.items[id].calls_again = is_tail_call_of_entry(flow, &node);
    if (flow->nodes.items[id].calls_again) {
        flow->nodes.items[0].is_jumped_to = true;
        return;
    }
    const struct instruction *instruction = &node.instruction;
    enum instruction_kind kind = instruction->kind;
    flow_step(&node.state, instruction);

    uint64_t destination;
    bool jumps =
        kind == INSTRUCTION_JUMP || kind == INSTRUCTION_SLOT_JUMP || kind == INSTRUCTION_BLIND_JUMP;
    if (flow_jump_destination(flow->binary, instruction, &destination))
        reach(flow, destination, &node.state, true);
    else if (jumps)
        flow->is_complete = false;

    if (kind == INSTRUCTION_CALL && !binary_continues(flow->binary, instruction))
        flow->is_complete &= binary_knows_extent(flow->binary, instruction->address);
    else if (!jumps && kind != INSTRUCTION_RETURN && kind != INSTRUCTION_TRAP)
        reach(flow, instruction->next, &node.state, false);
}

static void run(struct flow *flow)
{
    while (flow->pending.count > 0)
        visit(flow, flow->pending.items[--flow->pending.count]);
    ARRAY_FREE(&flow->pending);
}

void flow_explore(struct flow *flow, const struct binary *binary, uint64_t entry)
{
    *flow = (struct flow){.binary = binary, .is_complete = true};
    struct flow_state state = flow_entry_state();
    reach(flow, entry, &state, false);
    run(flow);
}

void flow_explore_whole(struct flow *flow, const struct binary *binary, uint64_t entry)
{
    flow_explore(flow, binary, entry);
    for (size_t i = 0; i < flow->nodes.count; i++) {
        struct instruction last = flow->nodes.items[i].instruction;
        if (number_set_find(&flow->addresses, last.next) == NO_ID &&
            binary_has_more_code(binary, &last)) {
            reach(flow, last.next, &(struct flow_state){0}, false);
            run(flow);
        }
    }
}

void flow_deinit(struct flow *flow)
{
    ARRAY_FREE(&flow->nodes);
    number_set_deinit(&flow->addresses);
}
