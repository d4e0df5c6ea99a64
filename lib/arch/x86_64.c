#include "arch/instruction.h"
#include "base/memory.h"

#include <capstone.h>
#include <stdlib.h>

struct disassembler {
    csh handle;
    cs_insn *scratch;
};

/* Each register whole, then its parts. */
static const x86_reg register_names[REGISTER_IP][5] = {
    [REGISTER_AX] = {X86_REG_RAX, X86_REG_EAX, X86_REG_AX, X86_REG_AL, X86_REG_AH},
    [REGISTER_BX] = {X86_REG_RBX, X86_REG_EBX, X86_REG_BX, X86_REG_BL, X86_REG_BH},
    [REGISTER_CX] = {X86_REG_RCX, X86_REG_ECX, X86_REG_CX, X86_REG_CL, X86_REG_CH},
    [REGISTER_DX] = {X86_REG_RDX, X86_REG_EDX, X86_REG_DX, X86_REG_DL, X86_REG_DH},
    [REGISTER_SI] = {X86_REG_RSI, X86_REG_ESI, X86_REG_SI, X86_REG_SIL},
    [REGISTER_DI] = {X86_REG_RDI, X86_REG_EDI, X86_REG_DI, X86_REG_DIL},
    [REGISTER_BP] = {X86_REG_RBP, X86_REG_EBP, X86_REG_BP, X86_REG_BPL},
    [REGISTER_SP] = {X86_REG_RSP, X86_REG_ESP, X86_REG_SP, X86_REG_SPL},
    [REGISTER_R8] = {X86_REG_R8, X86_REG_R8D, X86_REG_R8W, X86_REG_R8B},
    [REGISTER_R9] = {X86_REG_R9, X86_REG_R9D, X86_REG_R9W, X86_REG_R9B},
    [REGISTER_R10] = {X86_REG_R10, X86_REG_R10D, X86_REG_R10W, X86_REG_R10B},
    [REGISTER_R11] = {X86_REG_R11, X86_REG_R11D, X86_REG_R11W, X86_REG_R11B},
    [REGISTER_R12] = {X86_REG_R12, X86_REG_R12D, X86_REG_R12W, X86_REG_R12B},
    [REGISTER_R13] = {X86_REG_R13, X86_REG_R13D, X86_REG_R13W, X86_REG_R13B},
    [REGISTER_R14] = {X86_REG_R14, X86_REG_R14D, X86_REG_R14W, X86_REG_R14B},
    [REGISTER_R15] = {X86_REG_R15, X86_REG_R15D, X86_REG_R15W, X86_REG_R15B},
};

struct disassembler *disassembler_create(void)
{
    struct disassembler *disassembler = must_alloc(1, sizeof *disassembler);
    if (cs_open(CS_ARCH_X86, CS_MODE_64, &disassembler->handle) == CS_ERR_OK) {
        cs_option(disassembler->handle, CS_OPT_DETAIL, CS_OPT_ON);
        disassembler->scratch = must_exist(cs_malloc(disassembler->handle));
    }
    return disassembler;
}

void disassembler_destroy(struct disassembler *disassembler)
{
    if (disassembler && disassembler->scratch) {
        cs_free(disassembler->scratch, 1);
        cs_close(&disassembler->handle);
    }
    free(disassembler);
}

static unsigned find_register(unsigned name, size_t spellings)
{
    for (unsigned number = 0; number < REGISTER_IP && name != X86_REG_INVALID; number++)
        for (size_t i = 0; i < spellings; i++)
            if (register_names[number][i] == name)
                return number;
    return NO_REGISTER;
}

static uint32_t bit_of(unsigned name)
{
    unsigned number = find_register(name, COUNT_OF(register_names[0]));
    return number == NO_REGISTER ? 0 : 1U << number;
}

static unsigned whole_register(const cs_x86_op *operand)
{
    return operand->type == X86_OP_REG ? find_register(operand->reg, 1) : NO_REGISTER;
}

/* The base of a plain "displacement(register)". */
static unsigned base_register(const cs_x86_op *operand)
{
    bool is_plain = operand->type == X86_OP_MEM && operand->mem.index == X86_REG_INVALID &&
                    operand->mem.segment == X86_REG_INVALID;
    return is_plain ? find_register(operand->mem.base, 1) : NO_REGISTER;
}

/* What arch/x86/kernel/uprobes.c emulates, less `call`, which some kernels get wrong under a
 * shadow stack. */
static bool is_emulated(const cs_insn *raw)
{
    const uint8_t *bytes = raw->bytes;
    bool is_push = (raw->size == 1 || (raw->size == 2 && bytes[0] == 0x41)) &&
                   (bytes[raw->size - 1] & 0xf8) == 0x50;
    bool is_jump = bytes[0] == 0xe9 || bytes[0] == 0xeb;
    bool is_branch = (bytes[0] & 0xf0) == 0x70 || (bytes[0] == 0x0f && (bytes[1] & 0xf0) == 0x80);
    return is_push || is_jump || is_branch;
}

static enum instruction_kind classify_jump(const cs_insn *raw, struct instruction *instruction)
{
    const cs_x86_op *operand = &raw->detail->x86.operands[0];
    instruction->keeps_flags = true;
    instruction->branches_if_zero = raw->id == X86_INS_JE;
    if (operand->type == X86_OP_IMM) {
        instruction->destination = (uint64_t)operand->imm;
        return raw->id == X86_INS_JMP ? INSTRUCTION_JUMP : INSTRUCTION_BRANCH;
    }
    if (operand->type != X86_OP_MEM || operand->mem.base != X86_REG_RIP)
        return INSTRUCTION_BLIND_JUMP;
    instruction->destination = instruction->next + (uint64_t)operand->mem.disp;
    return INSTRUCTION_SLOT_JUMP;
}

static enum instruction_kind classify_move(const cs_x86_op *to, const cs_x86_op *from,
                                           bool takes_address, struct instruction *instruction)
{
    instruction->keeps_flags = true;
    if (to->type == X86_OP_MEM) {
        instruction->target = base_register(to);
        instruction->source = whole_register(from);
        instruction->offset = to->mem.disp;
        return instruction->target == NO_REGISTER ? INSTRUCTION_OTHER : INSTRUCTION_STORE;
    }
    bool is_memory = from->type == X86_OP_MEM;
    instruction->target = whole_register(to);
    instruction->source = is_memory ? base_register(from) : whole_register(from);
    instruction->offset = is_memory ? from->mem.disp : 0;
    if (instruction->target == NO_REGISTER || instruction->source == NO_REGISTER)
        return INSTRUCTION_COMPUTE;
    return is_memory && !takes_address ? INSTRUCTION_LOAD : INSTRUCTION_COPY;
}

static enum instruction_kind classify_arithmetic(const cs_insn *raw,
                                                 struct instruction *instruction)
{
    const cs_x86_op *operands = raw->detail->x86.operands;
    if (operands[0].type != X86_OP_REG)
        return INSTRUCTION_OTHER;
    instruction->target = instruction->source = whole_register(&operands[0]);
    if ((raw->id != X86_INS_ADD && raw->id != X86_INS_SUB) || operands[1].type != X86_OP_IMM ||
        instruction->target == NO_REGISTER)
        return INSTRUCTION_COMPUTE;
    instruction->offset = raw->id == X86_INS_ADD ? operands[1].imm : -operands[1].imm;
    return INSTRUCTION_COPY;
}

static enum instruction_kind classify(const struct disassembler *disassembler, const cs_insn *raw,
                                      struct instruction *instruction)
{
    const cs_x86_op *operands = raw->detail->x86.operands;
    switch (raw->id) {
    case X86_INS_MOV:
    case X86_INS_LEA:
        return classify_move(&operands[0], &operands[1], raw->id == X86_INS_LEA, instruction);
    case X86_INS_ADD:
    case X86_INS_SUB:
    case X86_INS_AND:
    case X86_INS_OR:
    case X86_INS_XOR:
    case X86_INS_SHL:
    case X86_INS_SHR:
    case X86_INS_MOVZX:
    case X86_INS_MOVSX:
    case X86_INS_MOVSXD:
    case X86_INS_MOVABS:
        return classify_arithmetic(raw, instruction);
    case X86_INS_TEST:
    case X86_INS_CMP:
    case X86_INS_NOP:
    case X86_INS_ENDBR64:
        instruction->written = 0;
        instruction->source = raw->id == X86_INS_TEST ? whole_register(&operands[0]) : NO_REGISTER;
        return instruction->source != NO_REGISTER &&
                       instruction->source == whole_register(&operands[1])
                   ? INSTRUCTION_TEST
                   : INSTRUCTION_COMPUTE;
    case X86_INS_PUSH:
        instruction->source = whole_register(&operands[0]);
        return INSTRUCTION_PUSH;
    case X86_INS_POP:
        instruction->target = whole_register(&operands[0]);
        return INSTRUCTION_POP;
    case X86_INS_LEAVE:
        return INSTRUCTION_LEAVE;
    case X86_INS_CALL:
        classify_jump(raw, instruction); /* for its destination */
        instruction->keeps_flags = false;
        return INSTRUCTION_CALL;
    case X86_INS_RET:
        return INSTRUCTION_RETURN;
    case X86_INS_UD2:
    case X86_INS_HLT:
    case X86_INS_INT3:
        return INSTRUCTION_TRAP;
    default:
        return cs_insn_group(disassembler->handle, raw, CS_GRP_JUMP)
                   ? classify_jump(raw, instruction)
                   : INSTRUCTION_OTHER;
    }
}

/* capstone's tables miss some writes, so the first operand always counts as written. */
static uint32_t written_registers(const struct disassembler *disassembler, const cs_insn *raw)
{
    cs_regs read;
    cs_regs written;
    uint8_t read_count = 0;
    uint8_t written_count = 0;
    if (cs_regs_access(disassembler->handle, raw, read, &read_count, written, &written_count) !=
        CS_ERR_OK)
        return UINT32_MAX;

    const cs_x86 *details = &raw->detail->x86;
    uint32_t bits = details->op_count > 0 && details->operands[0].type == X86_OP_REG
                        ? bit_of(details->operands[0].reg)
                        : 0;
    for (unsigned i = 0; i < written_count; i++)
        bits |= bit_of(written[i]);
    if (raw->id == X86_INS_SYSCALL || raw->id == X86_INS_CMPXCHG)
        bits |= 1U << REGISTER_AX | 1U << REGISTER_CX | 1U << REGISTER_R11;
    return bits;
}

bool disassemble(struct disassembler *disassembler, const void *code, size_t size, uint64_t address,
                 struct instruction *instruction)
{
    const uint8_t *bytes = code;
    uint64_t next = address;
    const cs_insn *raw = disassembler->scratch;
    if (!raw || !cs_disasm_iter(disassembler->handle, &bytes, &size, &next, disassembler->scratch))
        return false;
    *instruction = (struct instruction){
        .address = address,
        .next = next,
        .target = NO_REGISTER,
        .source = NO_REGISTER,
        .written = written_registers(disassembler, raw),
        .is_emulated = is_emulated(raw),
    };
    instruction->kind = classify(disassembler, raw, instruction);
    return true;
}
