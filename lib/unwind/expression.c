#include "unwind/expression.h"

#include <dwarf.h>

struct machine {
    const struct snapshot *snapshot;
    uint64_t cfa;
    uint64_t stack[16];
    size_t depth;
    enum stack_end outcome; /* the first failure stays */
};

static uint64_t fail(struct machine *machine, enum stack_end why)
{
    if (machine->outcome == STACK_GOES_ON)
        machine->outcome = why;
    return 0;
}

static void push(struct machine *machine, uint64_t value)
{
    if (machine->depth < COUNT_OF(machine->stack))
        machine->stack[machine->depth++] = value;
    else
        fail(machine, STACK_END_NO_RULES);
}

static uint64_t pop(struct machine *machine)
{
    return machine->depth > 0 ? machine->stack[--machine->depth]
                              : fail(machine, STACK_END_NO_RULES);
}

static uint64_t read_register(struct machine *machine, uint64_t number)
{
    const struct registers *registers = &machine->snapshot->registers;
    bool is_known = number < ARCH_MAX_REGISTERS && registers->known >> number & 1;
    return is_known ? registers->values[number] : fail(machine, STACK_END_NO_RULES);
}

static uint64_t read_memory(struct machine *machine, uint64_t address)
{
    uint64_t word = 0;
    fail(machine, snapshot_read(machine->snapshot, address, &word));
    return word;
}

static uint64_t combine(struct machine *machine, uint8_t atom)
{
    uint64_t right = pop(machine);
    uint64_t left = pop(machine);
    switch (atom) {
    case DW_OP_plus:
        return left + right;
    case DW_OP_minus:
        return left - right;
    case DW_OP_mul:
        return left * right;
    case DW_OP_and:
        return left & right;
    case DW_OP_or:
        return left | right;
    case DW_OP_xor:
        return left ^ right;
    case DW_OP_shl:
        return right < 64 ? left << right : 0;
    case DW_OP_shr:
        return right < 64 ? left >> right : 0;
    case DW_OP_eq:
        return left == right;
    case DW_OP_ne:
        return left != right;
    case DW_OP_ge:
        return (int64_t)left >= (int64_t)right;
    case DW_OP_gt:
        return (int64_t)left > (int64_t)right;
    case DW_OP_le:
        return (int64_t)left <= (int64_t)right;
    case DW_OP_lt:
        return (int64_t)left < (int64_t)right;
    default:
        return fail(machine, STACK_END_NO_RULES);
    }
}

/* The value that an operation leaves on the stack. */
static uint64_t compute(struct machine *machine, const Dwarf_Op *operation)
{
    uint8_t atom = operation->atom;
    if (atom >= DW_OP_lit0 && atom <= DW_OP_lit31)
        return atom - (uint64_t)DW_OP_lit0;
    if (atom >= DW_OP_breg0 && atom <= DW_OP_breg31)
        return read_register(machine, atom - (uint64_t)DW_OP_breg0) + operation->number;
    if (atom >= DW_OP_const1u && atom <= DW_OP_consts)
        return operation->number;

    switch (atom) {
    case DW_OP_call_frame_cfa:
        return machine->cfa;
    case DW_OP_regx:
        return read_register(machine, operation->number);
    case DW_OP_bregx:
        return read_register(machine, operation->number) + operation->number2;
    case DW_OP_plus_uconst:
        return pop(machine) + operation->number;
    case DW_OP_deref:
        return read_memory(machine, pop(machine));
    case DW_OP_neg:
        return -pop(machine);
    case DW_OP_not:
        return ~pop(machine);
    case DW_OP_stack_value:
        return pop(machine);
    case DW_OP_dup:
        return machine->depth > 0 ? machine->stack[machine->depth - 1]
                                  : fail(machine, STACK_END_NO_RULES);
    default:
        return combine(machine, atom);
    }
}

enum stack_end evaluate_value(const struct snapshot *snapshot, uint64_t cfa,
                              struct expression expression, uint64_t *value)
{
    struct machine machine = {snapshot, cfa, .outcome = STACK_GOES_ON};
    for (size_t i = 0; i < expression.count; i++) {
        const Dwarf_Op *operation = &expression.operations[i];
        if (operation->atom == DW_OP_drop)
            pop(&machine);
        else if (operation->atom != DW_OP_nop)
            push(&machine, compute(&machine, operation));
    }
    *value = pop(&machine);
    return machine.outcome;
}

enum stack_end evaluate_location(const struct snapshot *snapshot, uint64_t cfa,
                                 struct expression expression, uint64_t *value)
{
    enum stack_end end = evaluate_value(snapshot, cfa, expression, value);
    uint8_t last = expression.operations[expression.count - 1].atom;
    if (end != STACK_GOES_ON || last == DW_OP_stack_value || last == DW_OP_regx)
        return end;
    return snapshot_read(snapshot, *value, value);
}
