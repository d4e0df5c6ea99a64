#include "arch/x86_64.h"

#include "arch/instruction.h"
#include "base/compiler.h"

#include <capstone.h>
#include <elf.h>

/* In the order of their DWARF numbers. */
/* clang-format off */
enum { RAX, RDX, RCX, RBX, RSI, RDI, RBP, RSP, R8, R9, R10, R11, R12, R13, R14, R15, RIP };
/* clang-format on */

/* Each register whole, then its parts. */
static const x86_reg register_names[RIP][5] = {
    [RAX] = {X86_REG_RAX, X86_REG_EAX, X86_REG_AX, X86_REG_AL, X86_REG_AH},
    [RBX] = {X86_REG_RBX, X86_REG_EBX, X86_REG_BX, X86_REG_BL, X86_REG_BH},
    [RCX] = {X86_REG_RCX, X86_REG_ECX, X86_REG_CX, X86_REG_CL, X86_REG_CH},
    [RDX] = {X86_REG_RDX, X86_REG_EDX, X86_REG_DX, X86_REG_DL, X86_REG_DH},
    [RSI] = {X86_REG_RSI, X86_REG_ESI, X86_REG_SI, X86_REG_SIL},
    [RDI] = {X86_REG_RDI, X86_REG_EDI, X86_REG_DI, X86_REG_DIL},
    [RBP] = {X86_REG_RBP, X86_REG_EBP, X86_REG_BP, X86_REG_BPL},
    [RSP] = {X86_REG_RSP, X86_REG_ESP, X86_REG_SP, X86_REG_SPL},
    [R8] = {X86_REG_R8, X86_REG_R8D, X86_REG_R8W, X86_REG_R8B},
    [R9] = {X86_REG_R9, X86_REG_R9D, X86_REG_R9W, X86_REG_R9B},
    [R10] = {X86_REG_R10, X86_REG_R10D, X86_REG_R10W, X86_REG_R10B},
    [R11] = {X86_REG_R11, X86_REG_R11D, X86_REG_R11W, X86_REG_R11B},
    [R12] = {X86_REG_R12, X86_REG_R12D, X86_REG_R12W, X86_REG_R12B},
    [R13] = {X86_REG_R13, X86_REG_R13D, X86_REG_R13W, X86_REG_R13B},
    [R14] = {X86_REG_R14, X86_REG_R14D, X86_REG_R14W, X86_REG_R14B},
    [R15] = {X86_REG_R15, X86_REG_R15D, X86_REG_R15W, X86_REG_R15B},
};

static unsigned find_register(unsigned name, size_t spellings)
{
    for (unsigned number = 0; number < RIP && name != X86_REG_INVALID; number++)
        for (size_t i = 0; i < spellings; i++)
            if (register_names[number][i] == name)
                return number;
    return NO_REGISTER;
}

static register_set bit_of(unsigned name)
{
    unsigned number = find_register(name, COUNT_OF(register_names[0]));
    return number == NO_REGISTER ? 0 : REGISTER_BIT(number);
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
    instruction->is_int_in_memory = is_memory;
    if (!takes_address && from->type != X86_OP_IMM && to->size >= sizeof(int32_t))
        instruction->int_source = is_memory ? base_register(from) : find_register(from->reg, 2);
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

static enum instruction_kind classify(csh capstone, const cs_insn *raw,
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
    case X86_INS_MUL: /* its one operand is only read */
        instruction->written = REGISTER_BIT(RAX) | REGISTER_BIT(RDX);
        return INSTRUCTION_COMPUTE;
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
        return cs_insn_group(capstone, raw, CS_GRP_JUMP) ? classify_jump(raw, instruction)
                                                         : INSTRUCTION_OTHER;
    }
}

/* capstone's tables miss some writes, so the first operand always counts as written. */
static register_set written_registers(csh capstone, const cs_insn *raw)
{
    cs_regs read;
    cs_regs written;
    uint8_t read_count = 0;
    uint8_t written_count = 0;
    if (cs_regs_access(capstone, raw, read, &read_count, written, &written_count) != CS_ERR_OK)
        return ~(register_set)0;

    const cs_x86 *details = &raw->detail->x86;
    register_set bits = details->op_count > 0 && details->operands[0].type == X86_OP_REG
                            ? bit_of(details->operands[0].reg)
                            : 0;
    for (unsigned i = 0; i < written_count; i++)
        bits |= bit_of(written[i]);
    if (raw->id == X86_INS_SYSCALL || raw->id == X86_INS_CMPXCHG)
        bits |= REGISTER_BIT(RAX) | REGISTER_BIT(RCX) | REGISTER_BIT(R11);
    return bits;
}

static uint8_t find_displacement(const cs_insn *raw)
{
    const cs_x86 *details = &raw->detail->x86;
    for (unsigned i = 0; i < details->op_count; i++)
        if (details->operands[i].type == X86_OP_MEM && details->operands[i].mem.base == X86_REG_RIP)
            return details->encoding.modrm_offset + 1;
    return 0;
}

static bool overwrites(const cs_insn *raw)
{
    const cs_x86_op *to = &raw->detail->x86.operands[0];
    const cs_x86_op *from = to + 1;
    if (raw->detail->x86.op_count != 2 || to->type != X86_OP_REG || to->size < sizeof(int32_t))
        return false;
    register_set read = from->type == X86_OP_REG ? bit_of(from->reg)
                        : from->type == X86_OP_MEM
                            ? bit_of(from->mem.base) | bit_of(from->mem.index)
                            : 0;
    if (raw->id == X86_INS_XOR)
        return from->type == X86_OP_REG && from->reg == to->reg;
    bool is_move = raw->id == X86_INS_MOV || raw->id == X86_INS_MOVABS || raw->id == X86_INS_LEA ||
                   raw->id == X86_INS_MOVSXD || raw->id == X86_INS_MOVZX;
    return is_move && !(read & bit_of(to->reg));
}

static void describe(csh capstone, const cs_insn *raw, struct instruction *instruction)
{
    instruction->is_nop = raw->id == X86_INS_NOP;
    instruction->overwrites = overwrites(raw);
    instruction->displacement_at = find_displacement(raw);
    instruction->written = written_registers(capstone, raw);
    instruction->is_emulated = is_emulated(raw);
    instruction->is_system_call = raw->id == X86_INS_SYSCALL;
    instruction->kind = classify(capstone, raw, instruction);
}

/* Only the one thread that plans may call this. */
static bool decode(const unsigned char *code, size_t size, struct instruction *instruction)
{
    static csh capstone;
    static cs_insn *raw;
    if (!raw && cs_open(CS_ARCH_X86, CS_MODE_64, &capstone) == CS_ERR_OK) {
        cs_option(capstone, CS_OPT_DETAIL, CS_OPT_ON);
        raw = cs_malloc(capstone);
    }
    instruction->next = instruction->address;
    if (!raw || !cs_disasm_iter(capstone, &code, &size, &instruction->next, raw))
        return false;
    describe(capstone, raw, instruction);
    return true;
}

/* Of `call r/m`, FF /2, or 0 for another instruction. Reads three bytes. */
static size_t indirect_call_length(const unsigned char *code)
{
    unsigned mode = code[1] >> 6;
    unsigned base = code[1] & 7U;
    if (code[0] != 0xff || (code[1] >> 3 & 7U) != 2)
        return 0;
    if (mode == 3)
        return 2;
    bool has_index = base == 4;
    bool is_absolute = mode == 0 && (has_index ? code[2] & 7U : base) == 5;
    return 2U + has_index + (mode == 2 || is_absolute ? 4 : mode);
}

/* `call rel32`, or `call *rel32(%rip)` in place of a PLT entry. */
static bool is_fixed_call(const unsigned char *code, size_t last)
{
    return last >= 5 &&
           (code[last - 4] == 0xe8 || (code[last - 5] == 0xff && code[last - 4] == 0x15));
}

static bool ends_call(const unsigned char *code, size_t last)
{
    const size_t longest_call = 7; /* without prefixes */
    if (last < longest_call)
        return false;
    const unsigned char *next = code + last + 1;
    for (size_t length = 2; length <= longest_call; length++)
        if (indirect_call_length(next - length) == length)
            return true;
    return next[-5] == 0xe8; /* call rel32 */
}

const struct arch arch_x86_64 = {
    .name = "x86-64",
    .uname = "x86_64",
    .elf_machine = EM_X86_64,
    .plt_relocation = R_X86_64_JUMP_SLOT,
    .got_relocation = R_X86_64_GLOB_DAT,
    .tls_module_relocation = R_X86_64_DTPMOD64,
    .tls_offset_relocation = R_X86_64_TPOFF64,
    .tls_descriptor_relocation = R_X86_64_TLSDESC,
    .thread_layout = {.control_block_size = 2304, .vector_offset = 8, .distance_to_frames = 2560},

    .trampoline_page = 0x7fffffffe000,
    .shadow_stacks_since = "6.11",

    .register_count = RIP + 1,
    /* clang-format off */
    .registers = {
        [RAX] = {"%ax", 0},   [RBX] = {"%bx", 1},   [RCX] = {"%cx", 2},   [RDX] = {"%dx", 3},
        [RSI] = {"%si", 4},   [RDI] = {"%di", 5},   [RBP] = {"%bp", 6},   [RSP] = {"%sp", 7},
        [R8] = {"%r8", 16},   [R9] = {"%r9", 17},   [R10] = {"%r10", 18}, [R11] = {"%r11", 19},
        [R12] = {"%r12", 20}, [R13] = {"%r13", 21}, [R14] = {"%r14", 22}, [R15] = {"%r15", 23},
        [RIP] = {"%ip", 8},
    },
    /* clang-format on */
    .instruction_pointer = RIP,
    .return_address = RIP,
    .stack_pointer = RSP,
    .frame_pointer = RBP,
    .result = RAX,
    .call_number = RAX,
    .names_close = "\xb8\x03\x00\x00\x00",
    .names_close_size = 5,
    .argument_count = 6,
    .arguments = {RDI, RSI, RDX, RCX, R8, R9},
    .callee_saved = REGISTER_BIT(RBX) | REGISTER_BIT(RBP) | REGISTER_BIT(R12) | REGISTER_BIT(R13) |
                    REGISTER_BIT(R14) | REGISTER_BIT(R15),

    .with_frame_pointer = {RBP, .cfa_offset = 16, .saved_count = 2, {RBP, RIP}, {-16, -8}},
    .at_ret = {RSP, .cfa_offset = 8, .saved_count = 1, {RIP}, {-8}},
    .thread_state = {.notes = {NT_PRSTATUS, NT_PRFPREG, NT_X86_XSTATE},
                     .general_size = 27 * sizeof(uint64_t),
                     .stack_pointer = {NT_PRSTATUS, 19},
                     .frame_pointer = {NT_PRSTATUS, 4},
                     .instruction_pointer = {NT_PRSTATUS, 16},
                     .thread_pointer = {NT_PRSTATUS, 21},
                     .system_call = {NT_PRSTATUS, 15},
                     /* mmap, mprotect, munmap, brk, mremap, madvise */
                     .memory_calls = {9, 10, 11, 12, 25, 28},
                     .futex_call = 202,
                     .red_zone = 128,
                     .breakpoint_size = sizeof(uint64_t),
                     .epoll_calls = {232, 281, 441}},
    .task_layout = {21 * sizeof(uint64_t), .thread_pointer = "thread.fsbase"},
    .watches_after_write = true,

    .ends_call = ends_call,
    .is_fixed_call = is_fixed_call,
    .decode = decode,
};
