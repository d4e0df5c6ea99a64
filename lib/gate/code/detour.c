#include "gate/code/detour.h"

#include "gate/code/jump_tables.h"
#include "gate/code/prologue.h"

enum {
    /* By their DWARF numbers: %rax, %r10 and %r11, which hold nothing at a function's entry. */
    SCRATCH_REGISTERS = 1 << 0 | 1 << 10 | 1 << 11,
    OPCODE_POP_AFTER_PUSH = 8,
    SHORT_BRANCH_SIZE = 2,
    ADDRESS_SIZE_PREFIX = 0x67, /* with which a linker pads the calls that it has made direct */
};

/* The instructions from the entry on that a call can reach in no other way. */
struct opening {
    const struct gated_function *function;
    struct detour all;
    size_t undoable; /* so many of them can be a lead-in */
    size_t padding;  /* dead bytes after the last */
    uint64_t prologue_end;
};

static size_t size_of(const struct instruction *step)
{
    return step->next - step->address;
}

static bool leads_on(const struct instruction *step)
{
    return step->kind != INSTRUCTION_JUMP && step->kind != INSTRUCTION_SLOT_JUMP &&
           step->kind != INSTRUCTION_CALL;
}

/* The condition of a plain `jcc`, or -1. */
static int condition_of(const unsigned char *code)
{
    return (code[0] & 0xf0) == 0x70                      ? code[0] & 0xf
           : code[0] == 0x0f && (code[1] & 0xf0) == 0x80 ? code[1] & 0xf
                                                         : -1;
}

static bool can_be_moved(const struct instruction *step, const unsigned char *code)
{
    switch (step->kind) {
    case INSTRUCTION_BRANCH:
        return condition_of(code) >= 0;
    case INSTRUCTION_CALL:
        return code[code[0] == ADDRESS_SIZE_PREFIX] == OPCODE_CALL || step->displacement_at > 1;
    case INSTRUCTION_BLIND_JUMP:
    case INSTRUCTION_RETURN:
    case INSTRUCTION_TRAP:
        return false;
    default:
        return !step->is_system_call && step->displacement_at != 1;
    }
}

static bool moves_stack(const struct instruction *step)
{
    unsigned top = arch_host()->stack_pointer;
    return step->kind == INSTRUCTION_COPY && step->target == top && step->source == top;
}

/* Whether the call is as good as new once the stack and the pushed registers are put back. */
static bool can_be_undone(const struct opening *opening, size_t index, register_set *free_registers)
{
    const struct instruction *step = &opening->all.steps[index];
    const struct gated_function *function = opening->function;
    switch (step->kind) {
    case INSTRUCTION_PUSH:
        *free_registers |= step->source == NO_REGISTER ? 0 : 1U << step->source;
        return step->is_emulated; /* those have the register in their opcode */
    case INSTRUCTION_BRANCH:      /* free(NULL) may pass the gate by */
        return function->role == ROLE_RELEASE && function->pointer == 1 && step->branches_if_zero &&
               index > 0 && step[-1].kind == INSTRUCTION_TEST &&
               step[-1].source == arch_host()->arguments[0];
    case INSTRUCTION_COPY:
    case INSTRUCTION_LOAD:
    case INSTRUCTION_COMPUTE:
    case INSTRUCTION_TEST:
        return moves_stack(step) || (step->written & ~*free_registers) == 0;
    default:
        return false;
    }
}

/* What the first instruction to do anything overwrites without reading it held no argument. */
static register_set registers_dead_at_entry(const struct detour *all)
{
    const struct instruction *step = all->steps;
    while (step < all->steps + all->count - 1 && step->kind == INSTRUCTION_COMPUTE &&
           step->written == 0)
        step++;
    return step->overwrites ? step->written & ~REGISTER_BIT(arch_host()->stack_pointer) : 0;
}

static size_t count_undoable(const struct opening *opening)
{
    register_set free_registers = SCRATCH_REGISTERS | registers_dead_at_entry(&opening->all);
    /* calloc has no third argument, and since glibc 2.43 begins by multiplying into %rdx. */
    if (strcmp(opening->function->name, "calloc") == 0)
        free_registers |= REGISTER_BIT(arch_host()->arguments[2]);
    size_t count = 0;
    while (count < opening->all.count && can_be_undone(opening, count, &free_registers))
        count++;
    return count;
}

static bool is_only_reached_in_line(const struct flow *flow, uint64_t address)
{
    uint32_t id = number_set_find(&flow->addresses, address);
    return (id == NO_ID || !flow->nodes.items[id].is_jumped_to) &&
           !binary_has_entry_within(flow->binary, address - 1, address) &&
           !may_be_in_jump_table(flow, address);
}

static size_t count_padding(const struct flow *flow, uint64_t end)
{
    struct instruction step = {.next = end};
    size_t size;
    while (step.next < end + JUMP_SIZE && is_only_reached_in_line(flow, step.next)) {
        uint64_t address = step.next;
        const unsigned char *code = binary_bytes(flow->binary, address, PF_X, &size);
        if (!binary_decode(flow->binary, address, &step) ||
            !(step.is_nop || code[0] == OPCODE_BREAKPOINT))
            return address - end;
    }
    return step.next - end;
}

static struct opening read_opening(const struct gated_function *function)
{
    CLEANUP(flow_deinit) struct flow flow;
    flow_explore_whole(&flow, function->binary, function->address);
    size_t size;
    struct opening opening = {
        function, .all.code = binary_bytes(function->binary, function->address, PF_X, &size)};
    struct detour *all = &opening.all;
    for (uint64_t address = function->address; all->count < DETOUR_MAX_STEPS;) {
        struct instruction *step = &all->steps[all->count];
        if ((all->count > 0 && !is_only_reached_in_line(&flow, address)) ||
            !binary_decode(function->binary, address, step) ||
            !can_be_moved(step, detour_code(all, address)))
            break;
        all->count++;
        address = step->next;
        if (step->kind == INSTRUCTION_JUMP)
            opening.padding = count_padding(&flow, address);
        if (!leads_on(step))
            break;
    }
    opening.undoable = count_undoable(&opening);
    opening.prologue_end = find_prologue_end(function->binary, function->address);
    return opening;
}

/* The processor ignores these before a jump. */
static bool is_idle_prefix(unsigned char byte)
{
    return (byte & 0xf0) == 0x40 || byte == THREAD_SEGMENT_PREFIX || byte == ADDRESS_SIZE_PREFIX;
}

static bool has_room_after_first_byte(const struct instruction *step, unsigned char first)
{
    return first == OPCODE_JUMP || first == OPCODE_CALL ||
           (is_idle_prefix(first) && size_of(step) > JUMP_SIZE);
}

static bool is_branch(const struct instruction *step)
{
    return step->kind == INSTRUCTION_BRANCH ||
           (step->kind == INSTRUCTION_JUMP && size_of(step) == SHORT_BRANCH_SIZE);
}

/* Takes in the instructions under a jump at this address, unless that cannot be had safely. The
 * entry is where other tools probe, and `probed_at` where we do. A debugger puts back the byte that
 * it found, so its breakpoint may lie on the jump's first. */
static bool make_room(const struct opening *opening, struct detour *detour, uint64_t jump)
{
    while (detour_end(detour) < jump + JUMP_SIZE && detour->count < opening->all.count)
        detour->count++;
    size_t padding = detour->count == opening->all.count ? opening->padding : 0;
    return detour_end(detour) + padding >= jump + JUMP_SIZE && jump != opening->function->address &&
           opening->function->probed_at - jump >= JUMP_SIZE &&
           opening->prologue_end - (jump + 1) >= JUMP_SIZE - 1;
}

static struct detour detour_after(const struct opening *opening, size_t lead_in)
{
    struct detour detour = opening->all;
    const struct instruction *first = &opening->all.steps[lead_in];
    detour.lead_in = lead_in;
    detour.count = lead_in + 1;
    if (has_room_after_first_byte(first, *detour_code(&detour, first->address)))
        detour.form = DETOUR_SAME_FIRST_BYTE;
    else if (make_room(opening, &detour, first->address))
        detour.form = detour.count == lead_in + 1 ? DETOUR_ONE_INSTRUCTION : DETOUR_SEVERAL;
    else if (is_branch(first) && make_room(opening, &detour, first->next))
        detour.form = DETOUR_AFTER_BRANCH;
    else
        detour.form = DETOUR_NONE;
    return detour;
}

/* A write across two pages could be cut in two by our death. */
static bool lies_in_one_page(const struct detour *detour)
{
    return detour_start(detour) / ARCH_SMALLEST_PAGE ==
           (detour_patch_end(detour) - 1) / ARCH_SMALLEST_PAGE;
}

/* A short lead-in is quicker. But over several instructions the latest is best, as it is beyond the
 * prologue, whose end a debugger may know from a file that we do not have. */
struct detour find_detour(const struct gated_function *function)
{
    struct opening opening = read_opening(function);
    struct detour best = {.form = DETOUR_NONE};
    for (size_t lead_in = 0; lead_in <= opening.undoable && lead_in < opening.all.count;
         lead_in++) {
        struct detour detour = detour_after(&opening, lead_in);
        bool is_better =
            detour.form < best.form || (detour.form == best.form && detour_has_inside(&detour));
        if (is_better && lies_in_one_page(&detour))
            best = detour;
    }
    return best;
}

uint64_t detour_patch_end(const struct detour *detour)
{
    struct assembler code = {.origin = detour_start(detour)};
    emit_patch(&code, detour, code.origin);
    uint64_t end = here(&code);
    ARRAY_FREE(&code.bytes);
    return MAX(end, detour_end(detour));
}

bool detour_has_inside(const struct detour *detour)
{
    return detour->form == DETOUR_SEVERAL || detour->form == DETOUR_AFTER_BRANCH;
}

static bool stays_a_call(const struct detour *detour)
{
    return *detour_code(detour, detour_start(detour)) == OPCODE_CALL;
}

void emit_patch(struct assembler *code, const struct detour *detour, uint64_t stub)
{
    const unsigned char *first = detour_code(detour, detour_start(detour));
    bool is_short = size_of(&detour->steps[detour->lead_in]) == SHORT_BRANCH_SIZE;
    if (detour->form == DETOUR_AFTER_BRANCH && is_short)
        EMIT(code, first[0], 0);
    else if (detour->form == DETOUR_AFTER_BRANCH)
        EMIT(code, first[0], first[1], 0, 0, 0, 0);
    else if (detour->form == DETOUR_SAME_FIRST_BYTE && is_idle_prefix(first[0]))
        EMIT(code, first[0]);
    EMIT(code, stays_a_call(detour) ? OPCODE_CALL : OPCODE_JUMP);
    emit_distance(code, stub, 0);
}

void emit_undoing(struct assembler *code, const struct detour *detour)
{
    if (stays_a_call(detour))
        emit_move_stack(code, sizeof(uint64_t));
    for (size_t i = detour->lead_in; i-- > 0;) {
        const struct instruction *step = &detour->steps[i];
        if (moves_stack(step))
            emit_move_stack(code, (int32_t)-step->offset);
        if (step->kind != INSTRUCTION_PUSH)
            continue;
        emit_bytes(code, detour_code(detour, step->address), size_of(step));
        *ARRAY_LAST(&code->bytes) += OPCODE_POP_AFTER_PUSH;
    }
}

/* It returns into the function itself, where unwinders know their way. */
static void emit_moved_call(struct assembler *code, const struct instruction *call, uint64_t bias)
{
    uint64_t next = bias + call->next;
    bool is_through_slot = call->displacement_at > 0;
    EMIT(code, 0xff, 0x35); /* push ...(%rip) */
    emit_distance(code, here(code) + sizeof(int32_t) + JUMP_SIZE + is_through_slot, 0);
    if (is_through_slot)
        EMIT(code, 0xff, 0x25); /* jmp *...(%rip) */
    else
        EMIT(code, OPCODE_JUMP);
    emit_distance(code, bias + call->destination, 0);
    emit_bytes(code, &next, sizeof next);
}

static void emit_moved(struct assembler *code, const struct instruction *step,
                       const unsigned char *bytes, uint64_t bias)
{
    if (step->kind == INSTRUCTION_CALL) {
        emit_moved_call(code, step, bias);
    } else if (step->kind == INSTRUCTION_JUMP) {
        emit_jump(code, bias + step->destination);
    } else if (step->kind == INSTRUCTION_BRANCH) {
        EMIT(code, 0x0f, (uint8_t)(0x80 | condition_of(bytes)));
        emit_distance(code, bias + step->destination, 0);
    } else if (step->displacement_at > 0) {
        size_t after = step->displacement_at + sizeof(int32_t);
        emit_bytes(code, bytes, step->displacement_at);
        emit_distance(code, bias + operand_address(step, bytes), size_of(step) - after);
        emit_bytes(code, bytes + after, size_of(step) - after);
    } else {
        emit_bytes(code, bytes, size_of(step));
    }
}

void emit_redoing(struct assembler *code, const struct detour *detour, uint64_t bias)
{
    for (const struct instruction *step = detour->steps; step < detour->steps + detour->count;
         step++)
        emit_moved(code, step, detour_code(detour, step->address), bias);
    if (leads_on(&detour->steps[detour->count - 1]))
        emit_jump(code, bias + detour_end(detour));
}
