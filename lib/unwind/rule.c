#include "unwind/rule.h"

#include "elf/elf_file.h"
#include "elf/fit.h"
#include "unwind/expression.h"

#include <dwarf.h>

/* For code without CFI. Most of it is generated, at run time or like V8's built-ins beforehand, by
 * runtimes that keep frame pointers for profilers. */
static const struct rule frame_pointer_rule = {
    .kind = RULE_FRAME_POINTER,
    .cfa_register = REGISTER_BP,
    .cfa_offset = 16,
    .saved_count = 2,
    .saved_registers = {REGISTER_BP, REGISTER_IP},
    .saved_offsets = {-16, -8},
};

const struct rule rule_at_ret = {
    .kind = RULE_OFFSETS,
    .cfa_register = REGISTER_SP,
    .cfa_offset = 8,
    .saved_count = 1,
    .saved_registers = {REGISTER_IP},
    .saved_offsets = {-8},
};

struct register_rule {
    Dwarf_Op storage[3];
    struct expression expression; /* empty if the register is undefined or unchanged */
    bool is_undefined;
};

static bool read_register_rule(Dwarf_Frame *frame, unsigned number, struct register_rule *rule)
{
    Dwarf_Op *operations;
    size_t count;
    if (dwarf_frame_register(frame, (int)number, rule->storage, &operations, &count) != 0)
        return false;
    rule->expression = (struct expression){operations, count};
    rule->is_undefined = count == 0 && operations;
    return true;
}

static bool read_cfa_rule(Dwarf_Frame *frame, struct expression *cfa)
{
    Dwarf_Op *operations;
    if (dwarf_frame_cfa(frame, &operations, &cfa->count) != 0)
        return false;
    cfa->operations = operations;
    return cfa->count > 0;
}

static Dwarf_Frame *look_up(Dwarf_CFI *cfi, uint64_t address)
{
    Dwarf_Frame *frame;
    return cfi && dwarf_cfi_addrframe(cfi, address, &frame) == 0 ? frame : NULL;
}

/* Where code built without unwind tables has its CFI, often in the debug file. */
static Dwarf_Frame *find_debug_row(struct module *module, uint64_t address)
{
    if (!module_open(module) || !module->has_debug_frame)
        return NULL;
    Dwarf_Addr bias = 0;
    Dwarf_CFI *cfi = dwfl_module_dwarf_cfi(module->dwfl, &bias);
    return look_up(cfi, address + module->bias - bias);
}

/* ld.so, which runs constructors from its entry point, and musl leave that code without CFI. */
static bool is_entry_code(Elf *elf, uint64_t address)
{
    enum {
        ENTRY_CODE_SIZE = 80
    };
    GElf_Ehdr header;
    return gelf_getehdr(elf, &header) && header.e_entry != 0 &&
           address - header.e_entry < ENTRY_CODE_SIZE;
}

static bool narrow(Dwarf_Word value, int32_t *narrowed)
{
    *narrowed = (int32_t)value;
    return *narrowed == (int64_t)value;
}

static bool reduce_register(struct rule *rule, unsigned number, struct expression saved)
{
    const Dwarf_Op *operations = saved.operations;
    if (saved.count == 0)
        return true;
    if (number == REGISTER_SP)
        return saved.count == 2 && operations[0].atom == DW_OP_call_frame_cfa &&
               operations[1].atom == DW_OP_stack_value;
    if (saved.count != 2 || operations[0].atom != DW_OP_call_frame_cfa ||
        operations[1].atom != DW_OP_plus_uconst || rule->saved_count == RULE_MAX_SAVED)
        return false;
    rule->saved_registers[rule->saved_count] = (uint8_t)number;
    return narrow(operations[1].number, &rule->saved_offsets[rule->saved_count++]);
}

static bool reduce_to_offsets(struct rule *rule, Dwarf_Frame *frame, struct expression cfa)
{
    const Dwarf_Op *base = cfa.operations;
    if (cfa.count != 1 || base->atom != DW_OP_bregx || base->number >= REGISTER_COUNT ||
        !narrow(base->number2, &rule->cfa_offset))
        return false;
    rule->cfa_register = (uint8_t)base->number;
    for (unsigned number = 0; number < REGISTER_COUNT; number++) {
        struct register_rule saved;
        if (!read_register_rule(frame, number, &saved) ||
            !reduce_register(rule, number, saved.expression))
            return false;
    }
    return true;
}

static enum rule_kind classify(struct rule *rule, Dwarf_Frame *frame)
{
    struct register_rule return_address;
    struct expression cfa;
    if (dwarf_frame_info(frame, NULL, NULL, &rule->is_signal_frame) != REGISTER_IP ||
        !read_register_rule(frame, REGISTER_IP, &return_address))
        return RULE_NO_CFI;
    if (return_address.is_undefined)
        return RULE_OUTERMOST;
    if (return_address.expression.count == 0 || !read_cfa_rule(frame, &cfa))
        return RULE_NO_CFI;
    return reduce_to_offsets(rule, frame, cfa) ? RULE_OFFSETS : RULE_EXPRESSIONS;
}

void rule_decode(struct rule *rule, struct module *module, uint64_t file_offset)
{
    *rule = module->is_jit ? frame_pointer_rule : (struct rule){.kind = RULE_NO_FILE};
    uint64_t address;
    if (!module_load(module) || !elf_offset_to_address(module->elf, file_offset, &address))
        return;
    Dwarf_Frame *frame = look_up(module->eh_frame.cfi, address);
    if (!frame &&
        (is_entry_code(module->elf, address) || module_starts_context(module, file_offset))) {
        rule->kind = RULE_OUTERMOST;
        return;
    }
    frame = frame ?: find_debug_row(module, address);
    if (!frame) {
        *rule = module->elf ? frame_pointer_rule : *rule;
        return;
    }
    rule->kind = (uint8_t)classify(rule, frame);
    if (rule->kind == RULE_EXPRESSIONS)
        rule->expressions = frame;
    else
        free(frame);
}

void rule_deinit(struct rule *rule)
{
    free(rule->expressions);
}

static enum stack_end apply_offsets(const struct rule *rule, const struct snapshot *snapshot,
                                    struct registers *registers)
{
    if (UNLIKELY(!(registers->known >> rule->cfa_register & 1)))
        return STACK_END_NO_RULES;
    uint64_t stack_pointer = registers->values[REGISTER_SP];
    uint64_t cfa = registers->values[rule->cfa_register] + (uint64_t)(int64_t)rule->cfa_offset;
    if (UNLIKELY(cfa <= stack_pointer))
        return STACK_END_NO_RULES;

    /* libdw calls some untouched callee-saved registers undefined; they are unchanged. */
    registers->known &= ARCH_CALLEE_SAVED | 1U << REGISTER_SP | 1U << REGISTER_IP;
    for (unsigned i = 0; i < rule->saved_count; i++) {
        unsigned number = rule->saved_registers[i];
        uint64_t slot = cfa + (uint64_t)(int64_t)rule->saved_offsets[i];
        if (slot < stack_pointer && number != REGISTER_IP)
            continue; /* an epilogue has popped it, which CFI does not trouble to say */
        enum stack_end end = snapshot_read(snapshot, slot, &registers->values[number]);
        if (UNLIKELY(end != STACK_END_UNKNOWN))
            return end;
        registers->known |= 1U << number;
    }
    registers->values[REGISTER_SP] = cfa;
    return STACK_END_UNKNOWN;
}

static enum stack_end apply_expressions(Dwarf_Frame *frame, const struct snapshot *snapshot,
                                        struct registers *registers)
{
    const struct registers callee = *registers;
    struct evaluation evaluation = {.snapshot = snapshot, .registers = &callee};
    struct expression cfa;
    enum stack_end end = read_cfa_rule(frame, &cfa)
                             ? evaluate_value(&evaluation, cfa, &evaluation.cfa)
                             : STACK_END_NO_RULES;
    if (end != STACK_END_UNKNOWN)
        return end;

    registers->known &= ARCH_CALLEE_SAVED | 1U << REGISTER_SP;
    registers->values[REGISTER_SP] = evaluation.cfa;
    for (unsigned number = 0; number < REGISTER_COUNT; number++) {
        struct register_rule saved;
        if (!read_register_rule(frame, number, &saved) || saved.expression.count == 0)
            continue;
        end = evaluate_location(&evaluation, saved.expression, &registers->values[number]);
        if (end == STACK_END_UNKNOWN)
            registers->known |= 1U << number;
        else if (number == REGISTER_IP || number == REGISTER_SP)
            return end;
        else
            registers->known &= ~(1U << number);
    }
    return STACK_END_UNKNOWN;
}

/* Nothing says that the register is a frame pointer, or what became of the others. */
static enum stack_end follow_frame_pointer(const struct rule *rule, const struct snapshot *snapshot,
                                           struct registers *registers)
{
    uint64_t frame = registers->values[REGISTER_BP];
    if (frame < registers->values[REGISTER_SP] || frame % sizeof(uint64_t) != 0)
        return STACK_END_NO_RULES;
    registers->known &= 1U << REGISTER_BP | 1U << REGISTER_SP;
    enum stack_end end = apply_offsets(rule, snapshot, registers);
    return end == STACK_END_OTHER_STACK ||
                   (end == STACK_END_UNKNOWN && registers->values[REGISTER_IP] == 0)
               ? STACK_END_NO_RULES
               : end;
}

enum stack_end rule_apply(const struct rule *rule, const struct snapshot *snapshot,
                          struct registers *registers)
{
    switch (rule->kind) {
    case RULE_OFFSETS:
        return apply_offsets(rule, snapshot, registers);
    case RULE_EXPRESSIONS:
        return apply_expressions(rule->expressions, snapshot, registers);
    case RULE_FRAME_POINTER:
        return follow_frame_pointer(rule, snapshot, registers);
    case RULE_OUTERMOST:
        return STACK_END_COMPLETE;
    case RULE_NO_FILE:
        return STACK_END_NO_FILE;
    default:
        return STACK_END_NO_RULES;
    }
}
