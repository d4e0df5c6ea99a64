#include "unwind/rule.h"

#include "base/units.h"
#include "elf/call_sites.h"
#include "elf/elf_file.h"
#include "elf/loader.h"
#include "unwind/expression.h"

#include <dwarf.h>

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

/* Where code built without unwind tables has its CFI, often in the debug file. */
static Dwarf_Frame *find_debug_row(struct module *module, uint64_t address)
{
    if (!module_open(module) || !module->has_debug_frame)
        return NULL;
    uint64_t bias;
    Dwarf *dwarf = module_dwarf(module, &bias);
    return dwarf ? cfi_find_row(dwarf_getcfi(dwarf), address + bias) : NULL;
}

/* ld.so, which runs constructors from its entry point, and musl leave that code without CFI. */
static bool is_entry_code(Elf *elf, uint64_t address)
{
    const uint64_t entry_code_size = 80;
    GElf_Ehdr header;
    return gelf_getehdr(elf, &header) && header.e_entry != 0 &&
           address - header.e_entry < entry_code_size;
}

static bool narrow(Dwarf_Word value, int32_t *narrowed)
{
    *narrowed = (int32_t)value;
    return *narrowed == (int64_t)value;
}

static bool reduce_register(const struct arch *arch, struct frame_layout *layout, unsigned number,
                            struct expression saved)
{
    const Dwarf_Op *operations = saved.operations;
    if (saved.count == 0)
        return true;
    if (number == arch->stack_pointer)
        return saved.count == 2 && operations[0].atom == DW_OP_call_frame_cfa &&
               operations[1].atom == DW_OP_stack_value;
    if (saved.count != 2 || operations[0].atom != DW_OP_call_frame_cfa ||
        operations[1].atom != DW_OP_plus_uconst || layout->saved_count == ARCH_MAX_SAVED)
        return false;
    layout->saved_registers[layout->saved_count] = (uint8_t)number;
    return narrow(operations[1].number, &layout->saved_offsets[layout->saved_count++]);
}

static bool reduce_to_offsets(const struct arch *arch, struct frame_layout *layout,
                              Dwarf_Frame *frame, struct expression cfa)
{
    const Dwarf_Op *base = cfa.operations;
    if (cfa.count != 1 || base->atom != DW_OP_bregx || base->number >= arch->register_count ||
        !narrow(base->number2, &layout->cfa_offset))
        return false;
    layout->cfa_register = (uint8_t)base->number;
    for (unsigned number = 0; number < arch->register_count; number++) {
        struct register_rule saved;
        if (!read_register_rule(frame, number, &saved) ||
            !reduce_register(arch, layout, number, saved.expression))
            return false;
    }
    return true;
}

static enum rule_kind classify(const struct arch *arch, struct rule *rule, Dwarf_Frame *frame)
{
    struct register_rule return_address;
    struct expression cfa;
    if (dwarf_frame_info(frame, NULL, NULL, &rule->is_signal_frame) != (int)arch->return_address ||
        !read_register_rule(frame, arch->return_address, &return_address))
        return RULE_NO_CFI;
    if (return_address.is_undefined)
        return RULE_OUTERMOST;
    bool is_nowhere = return_address.expression.count == 0 && !arch_link_register(arch);
    if (is_nowhere || !read_cfa_rule(frame, &cfa))
        return RULE_NO_CFI;
    return reduce_to_offsets(arch, &rule->layout, frame, cfa) ? RULE_OFFSETS : RULE_EXPRESSIONS;
}

void rule_decode(struct rule *rule, const struct arch *arch, struct module *module,
                 uint64_t file_offset)
{
    *rule = (struct rule){.kind = module->is_jit ? RULE_FRAME_POINTER : RULE_NO_FILE};
    uint64_t address;
    if (!module_load(module) || !elf_offset_to_address(module->elf, file_offset, &address))
        return;
    Dwarf_Frame *frame = cfi_find_row(module->eh_frame.cfi, address);
    if (!frame &&
        (is_entry_code(module->elf, address) || module_starts_context(module, file_offset))) {
        rule->kind = RULE_OUTERMOST;
        return;
    }
    frame = frame ?: find_debug_row(module, address);
    if (frame)
        rule->kind = (uint8_t)classify(arch, rule, frame);
    else if (module->elf) /* or else the file has just been refused */
        rule->kind = RULE_FRAME_POINTER;

    if (rule->kind == RULE_EXPRESSIONS)
        rule->expressions = frame;
    else
        free(frame);
}

void rule_deinit(struct rule *rule)
{
    free(rule->expressions);
}

/* libdw calls some untouched callee-saved registers undefined; they are unchanged. */
static void keep_callers_registers(struct snapshot *snapshot, uint64_t cfa)
{
    const struct arch *arch = snapshot->arch;
    snapshot->registers.known &= arch->callee_saved | arch_link_register(arch);
    snapshot->registers.known |= REGISTER_BIT(arch->stack_pointer);
    snapshot->registers.values[arch->stack_pointer] = cfa;
}

/* The call has overwritten the caller's own link register. */
static enum stack_end take_return_address(struct snapshot *snapshot)
{
    const struct arch *arch = snapshot->arch;
    struct registers *registers = &snapshot->registers;
    if (UNLIKELY(!(registers->known >> arch->return_address & 1)))
        return STACK_END_NO_RULES;
    registers->values[arch->instruction_pointer] =
        registers->values[arch->return_address] & snapshot->code_mask;
    registers->known &= ~arch_link_register(arch);
    return STACK_GOES_ON;
}

/* After a guess the stack pointer may be unknown, but the frame pointer leads to where the function
 * saved its caller's. Returns 0 if there is no telling. */
static uint64_t find_cfa(const struct frame_layout *layout, const struct snapshot *snapshot)
{
    const struct arch *arch = snapshot->arch;
    const struct registers *registers = &snapshot->registers;
    if (registers->known >> layout->cfa_register & 1)
        return registers->values[layout->cfa_register] + (uint64_t)(int64_t)layout->cfa_offset;
    for (unsigned i = 0; i < layout->saved_count && layout->cfa_register == arch->stack_pointer;
         i++)
        if (layout->saved_registers[i] == arch->frame_pointer)
            return registers->values[arch->frame_pointer] -
                   (uint64_t)(int64_t)layout->saved_offsets[i];
    return 0;
}

/* A layout counts from the CFA, which stays put while the function pushes and pops. On x86-64,
 * after `push %rbx; push %r12`, it is "CFA = SP + 24, IP at CFA - 8, rbx at CFA - 16, r12 at
 * CFA - 24", as on the left:
 *
 *                in the body                     after `pop %r12`
 *              | the caller's   |               | the caller's   |
 *      CFA --> +----------------+       CFA --> +----------------+
 *              | return address |               | return address |
 *              | caller's rbx   |        SP --> | caller's rbx   |
 *       SP --> | caller's r12   |               + - - - - - - - -+  the copy starts at SP
 *              +----------------+               : stale r12      :
 *
 * On the right the CFI has changed to "CFA = SP + 16", but compilers do not trouble to say that r12
 * is restored. Its slot lies below SP, outside the copy, and the register is right as it is. */
static ALWAYS_INLINE enum stack_end apply_offsets(const struct frame_layout *layout,
                                                  struct snapshot *snapshot)
{
    const struct arch *arch = snapshot->arch;
    struct registers *registers = &snapshot->registers;
    uint64_t stack_pointer = registers->values[arch->stack_pointer];
    uint64_t cfa = find_cfa(layout, snapshot);
    if (UNLIKELY(cfa < saturating_add(stack_pointer, (uint64_t)arch->at_ret.cfa_offset)))
        return STACK_END_NO_RULES;

    keep_callers_registers(snapshot, cfa);
    for (unsigned i = 0; i < layout->saved_count; i++) {
        unsigned number = layout->saved_registers[i];
        uint64_t slot = cfa + (uint64_t)(int64_t)layout->saved_offsets[i];
        if (slot < stack_pointer && number != arch->instruction_pointer)
            continue;
        enum stack_end end = snapshot_read(snapshot, slot, &registers->values[number]);
        if (UNLIKELY(end != STACK_GOES_ON))
            return end;
        registers->known |= REGISTER_BIT(number);
    }
    return take_return_address(snapshot);
}

static enum stack_end apply_expressions(Dwarf_Frame *frame, struct snapshot *snapshot)
{
    const struct arch *arch = snapshot->arch;
    const struct snapshot callee = *snapshot;
    struct expression cfa_rule;
    uint64_t cfa = 0;
    enum stack_end end = read_cfa_rule(frame, &cfa_rule)
                             ? evaluate_value(&callee, 0, cfa_rule, &cfa)
                             : STACK_END_NO_RULES;
    if (end != STACK_GOES_ON)
        return end;

    struct registers *registers = &snapshot->registers;
    keep_callers_registers(snapshot, cfa);
    for (unsigned number = 0; number < arch->register_count; number++) {
        struct register_rule saved;
        if (!read_register_rule(frame, number, &saved) || saved.expression.count == 0)
            continue;
        end = evaluate_location(&callee, cfa, saved.expression, &registers->values[number]);
        if (end == STACK_GOES_ON)
            registers->known |= REGISTER_BIT(number);
        else if (number == arch->return_address || number == arch->stack_pointer)
            return end;
        else
            registers->known &= ~REGISTER_BIT(number);
    }
    return take_return_address(snapshot);
}

/* The kernel's frame is known by a frame record above it, which repeats two of its registers. That
 * needs neither the code, which is the recording kernel's own, nor CFI, of which there is none. */
static bool leave_signal_frame(struct snapshot *snapshot)
{
    const struct arch *arch = snapshot->arch;
    const uint64_t *values = snapshot->registers.values;
    const uint64_t saved = values[arch->stack_pointer] + arch->signal_registers_offset;
    const uint64_t record = values[arch->frame_pointer];
    const uint64_t word = sizeof(uint64_t);
    struct registers found = {.known = REGISTER_BIT(arch->register_count) - 1};
    uint64_t frame = 0;
    uint64_t link = 0;
    if (!arch->signal_registers_offset || record < saved + arch->register_count * word ||
        snapshot_read(snapshot, record, &frame) != STACK_GOES_ON ||
        snapshot_read(snapshot, record + word, &link) != STACK_GOES_ON)
        return false;
    for (unsigned number = 0; number < arch->register_count; number++)
        snapshot_read(snapshot, saved + number * word, &found.values[number]);
    if (link == 0 || frame != found.values[arch->frame_pointer] ||
        link != found.values[arch->return_address])
        return false;
    snapshot->registers = found;
    snapshot->is_exact = true;
    return true;
}

/* Nothing says that the register is a frame pointer, or what became of the others. Code that was
 * interrupted may have no frame, as in a PLT. If it has, its link register leads back into itself.
 */
static enum stack_end follow_frame_pointer(struct snapshot *snapshot)
{
    const struct arch *arch = snapshot->arch;
    struct registers *registers = &snapshot->registers;
    bool is_just_back =
        registers->values[arch->instruction_pointer] - registers->values[arch->return_address] < 8;
    if (registers->known & arch_link_register(arch) && !is_just_back)
        return apply_offsets(&arch->at_ret, snapshot);
    uint64_t frame = registers->values[arch->frame_pointer];
    if (frame < registers->values[arch->stack_pointer] || frame % sizeof(uint64_t) != 0)
        return STACK_END_NO_RULES;
    registers->known &= REGISTER_BIT(arch->frame_pointer);
    enum stack_end end = apply_offsets(&arch->with_frame_pointer, snapshot);
    if (arch->has_floating_frame_records)
        registers->known &= ~REGISTER_BIT(arch->stack_pointer);
    bool leads_nowhere = end == STACK_GOES_ON && registers->values[arch->instruction_pointer] == 0;
    return leads_nowhere || end == STACK_END_OTHER_STACK ? STACK_END_NO_RULES : end;
}

enum stack_end rule_apply(const struct rule *rule, struct snapshot *snapshot)
{
    snapshot->is_exact = rule->is_signal_frame;
    switch (rule->kind) {
    case RULE_OFFSETS:
        return apply_offsets(&rule->layout, snapshot);
    case RULE_EXPRESSIONS:
        return apply_expressions(rule->expressions, snapshot);
    case RULE_FRAME_POINTER:
        return leave_signal_frame(snapshot) ? STACK_GOES_ON : follow_frame_pointer(snapshot);
    case RULE_OUTERMOST:
        return STACK_END_COMPLETE;
    case RULE_NO_FILE:
        return leave_signal_frame(snapshot) ? STACK_GOES_ON : STACK_END_NO_FILE;
    default:
        return STACK_END_NO_RULES;
    }
}
