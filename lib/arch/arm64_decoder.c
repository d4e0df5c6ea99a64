#include "arch/arm64_decoder.h"

#include "base/cursor.h"

#define NOP 0xd503201fU
#define AUTHENTICATE_X17 0xd503219fU
#define RETURN 0xd65f03c0U

static unsigned bits(uint32_t word, unsigned low, unsigned count)
{
    return word >> low & ((1U << count) - 1);
}

static int64_t signed_bits(uint32_t word, unsigned low, unsigned count)
{
    int64_t sign = INT64_C(1) << (count - 1);
    return (bits(word, low, count) ^ sign) - sign;
}

static bool matches(uint32_t word, uint32_t mask, uint32_t pattern)
{
    return (word & mask) == pattern;
}

/* Number 31 is the stack pointer in some fields, and zero in the others. */
static unsigned base_at(uint32_t word, unsigned low)
{
    return bits(word, low, 5);
}

static unsigned value_at(uint32_t word, unsigned low)
{
    return base_at(word, low) == ARM64_SP ? NO_REGISTER : base_at(word, low);
}

static register_set set_of(unsigned number)
{
    return number == NO_REGISTER ? 0 : REGISTER_BIT(number);
}

bool arm64_is_direct_call(uint32_t word)
{
    return matches(word, 0xfc000000, 0x94000000);
}

/* blr, and its forms that authenticate. */
bool arm64_is_indirect_call(uint32_t word)
{
    return matches(word, 0xfefff000, 0xd63f0000);
}

static bool is_page_address(uint32_t word)
{
    return matches(word, 0x9f000000, 0x90000000);
}

static enum instruction_kind decode_jump(uint32_t word, struct instruction *instruction)
{
    bool is_plain = matches(word, 0x7c000000, 0x14000000);
    bool tests_bit = matches(word, 0x7e000000, 0x36000000);
    int64_t distance =
        is_plain ? signed_bits(word, 0, 26) : signed_bits(word, 5, tests_bit ? 14 : 19);
    instruction->destination = instruction->address + (uint64_t)(distance * ARM64_INSTRUCTION_SIZE);
    if (arm64_is_direct_call(word))
        return INSTRUCTION_CALL;

    instruction->is_emulated = instruction->keeps_flags = true;
    if (matches(word, 0xff000000, 0xb4000000)) /* cbz, of a whole register */
        instruction->source = value_at(word, 0);
    instruction->branches_if_zero =
        instruction->source != NO_REGISTER || matches(word, 0xff00001f, 0x54000000); /* b.eq */
    return is_plain ? INSTRUCTION_JUMP : INSTRUCTION_BRANCH;
}

/* The kernel takes no probe on `retaa`, so that is no return that could be watched. */
static enum instruction_kind decode_jump_to_register(uint32_t word, struct instruction *instruction)
{
    instruction->refuses_probes = bits(word, 10, 2) != 0; /* it authenticates */
    instruction->is_emulated = word == RETURN;
    if (arm64_is_indirect_call(word))
        return INSTRUCTION_CALL;
    return word == RETURN ? INSTRUCTION_RETURN : INSTRUCTION_BLIND_JUMP;
}

static enum instruction_kind decode_system(uint32_t word, struct instruction *instruction)
{
    if (word == NOP || matches(word, 0xffffff3f, 0xd503241f)) { /* or a landing pad, bti */
        instruction->is_nop = word == NOP;
        instruction->keeps_flags = true;
        return INSTRUCTION_COMPUTE;
    }
    if (matches(word, 0xfffff01f, 0xd503201f)) { /* the other hints, such as paciasp */
        instruction->written = REGISTER_BIT(16) | REGISTER_BIT(17) | REGISTER_BIT(ARM64_LR);
        return INSTRUCTION_OTHER;
    }
    bool reads_thread_pointer = matches(word, 0xffffffe0, 0xd53bd040);
    instruction->refuses_probes = !reads_thread_pointer;
    instruction->is_system_call = word == ARM64_SYSTEM_CALL;
    if (instruction->is_system_call)
        instruction->written = REGISTER_BIT(0);
    else if (bits(word, 24, 1) == 0)
        return INSTRUCTION_TRAP;
    else if (bits(word, 21, 1))
        instruction->written = set_of(value_at(word, 0));
    return reads_thread_pointer ? INSTRUCTION_COMPUTE : INSTRUCTION_OTHER;
}

static enum instruction_kind decode_control(uint32_t word, struct instruction *instruction)
{
    if (matches(word, 0xfe000000, 0xd6000000))
        return decode_jump_to_register(word, instruction);
    if (matches(word, 0xfe000000, 0xd4000000))
        return decode_system(word, instruction);
    return decode_jump(word, instruction);
}

static enum instruction_kind decode_addition(uint32_t word, struct instruction *instruction)
{
    bool is_whole = bits(word, 31, 1);
    bool sets_flags = bits(word, 29, 1);
    int64_t amount = (int64_t)bits(word, 10, 12) << (12 * bits(word, 22, 1));
    instruction->target = sets_flags ? value_at(word, 0) : base_at(word, 0);
    instruction->source = base_at(word, 5);
    instruction->offset = bits(word, 30, 1) ? -amount : amount;
    instruction->written = set_of(instruction->target);
    instruction->keeps_flags = !sets_flags;
    if (instruction->target == NO_REGISTER)
        return is_whole && amount == 0 ? INSTRUCTION_TEST : INSTRUCTION_COMPUTE;
    return is_whole ? INSTRUCTION_COPY : INSTRUCTION_COMPUTE;
}

static enum instruction_kind decode_with_constant(uint32_t word, struct instruction *instruction)
{
    if (matches(word, 0x1f800000, 0x11000000))
        return decode_addition(word, instruction);
    bool is_logical = matches(word, 0x1f800000, 0x12000000);
    bool sets_flags = is_logical && bits(word, 29, 2) == 3;
    bool may_write_stack_pointer = (is_logical && !sets_flags) || bits(word, 23, 3) == 3;
    instruction->written = set_of(may_write_stack_pointer ? base_at(word, 0) : value_at(word, 0));
    instruction->keeps_flags = !sets_flags;
    instruction->is_emulated = matches(word, 0x1f000000, 0x10000000); /* adr and adrp */
    if (matches(word, 0xfffffc00, 0x93407c00))                        /* sxtw */
        instruction->int_source = value_at(word, 5);
    return INSTRUCTION_COMPUTE;
}

static enum instruction_kind decode_with_registers(uint32_t word, struct instruction *instruction)
{
    bool may_write_stack_pointer = matches(word, 0x3fe00000, 0x0b200000);
    instruction->target = may_write_stack_pointer ? base_at(word, 0) : value_at(word, 0);
    instruction->written = set_of(instruction->target);
    if (!matches(word, 0x7fe0ffe0, 0x2a0003e0) || instruction->target == NO_REGISTER) /* mov */
        return INSTRUCTION_COMPUTE;
    instruction->source = instruction->int_source = value_at(word, 16);
    instruction->keeps_flags = true;
    return bits(word, 31, 1) && instruction->source != NO_REGISTER ? INSTRUCTION_COPY
                                                                   : INSTRUCTION_COMPUTE;
}

/* One or two registers, at a constant distance from a third. */
struct transfer {
    unsigned first, second; /* NO_REGISTER unless they are general ones */
    unsigned size;          /* of each */
    int64_t distance;
    bool is_pair, is_load, moves_base, moves_first;
};

static enum instruction_kind describe_transfer(uint32_t word, struct transfer transfer,
                                               struct instruction *instruction)
{
    unsigned base = base_at(word, 5);
    bool is_whole = transfer.size == sizeof(uint64_t);
    unsigned first = is_whole ? transfer.first : NO_REGISTER;
    instruction->second = is_whole ? transfer.second : NO_REGISTER;
    instruction->offset = transfer.moves_base && !transfer.moves_first ? 0 : transfer.distance;
    instruction->base_step = transfer.moves_base ? transfer.distance : 0;
    instruction->written = transfer.moves_base ? REGISTER_BIT(base) : 0;
    instruction->keeps_flags = true;
    if (!transfer.is_load) {
        instruction->target = base;
        instruction->source = first;
        instruction->width = transfer.size << transfer.is_pair;
        return INSTRUCTION_STORE;
    }
    instruction->target = first;
    instruction->source = base;
    instruction->written |= set_of(transfer.first) | set_of(transfer.second);
    instruction->is_int_in_memory = true;
    if (!transfer.is_pair && !transfer.moves_base && transfer.size >= sizeof(int32_t))
        instruction->int_source = base;
    return INSTRUCTION_LOAD;
}

static struct transfer decode_pair(uint32_t word)
{
    bool is_vector = bits(word, 26, 1);
    unsigned size = 4U << (is_vector ? bits(word, 30, 2) : bits(word, 31, 1));
    return (struct transfer){.first = is_vector ? NO_REGISTER : value_at(word, 0),
                             .second = is_vector ? NO_REGISTER : value_at(word, 10),
                             .size = size,
                             .distance = signed_bits(word, 15, 7) * size,
                             .is_pair = true,
                             .is_load = bits(word, 22, 1),
                             .moves_base = bits(word, 23, 1),
                             .moves_first = bits(word, 24, 1)};
}

static struct transfer decode_single(uint32_t word)
{
    bool is_vector = bits(word, 26, 1);
    bool is_scaled = bits(word, 24, 1);
    bool is_prefetch = matches(word, 0xc4800000, 0xc0800000);
    unsigned size = is_vector && bits(word, 23, 1) ? 16 : 1U << bits(word, 30, 2);
    return (struct transfer){.first = is_vector || is_prefetch ? NO_REGISTER : value_at(word, 0),
                             .second = NO_REGISTER,
                             .size = size,
                             .distance = is_scaled ? (int64_t)bits(word, 10, 12) * size
                                                   : signed_bits(word, 12, 9),
                             .is_load = bits(word, 22, is_vector ? 1 : 2) != 0,
                             .moves_base = !is_scaled && bits(word, 10, 1),
                             .moves_first = bits(word, 11, 1)};
}

static enum instruction_kind decode_memory(uint32_t word, struct instruction *instruction)
{
    bool sets_tags = matches(word, 0xfe400000, 0x68000000); /* stgp */
    if (matches(word, 0x3a000000, 0x28000000) && !sets_tags)
        return describe_transfer(word, decode_pair(word), instruction);
    if (matches(word, 0x3b000000, 0x39000000) || matches(word, 0x3b200000, 0x38000000))
        return describe_transfer(word, decode_single(word), instruction);

    bool is_indexed = matches(word, 0x3b200c00, 0x38200800);
    bool is_atomic = matches(word, 0x3f200c00, 0x38200000);
    bool is_literal = matches(word, 0x3b000000, 0x18000000);
    bool is_exclusive = matches(word, 0x3f000000, 0x08000000); /* or ordered */
    /* Older kernels accept a probe on a literal load, and then fault. */
    instruction->refuses_probes = is_literal || is_exclusive;
    if (is_indexed || is_atomic || is_literal)
        instruction->written = bits(word, 26, 1) ? 0 : set_of(value_at(word, 0));
    else if (is_exclusive)
        instruction->written = set_of(value_at(word, 0)) | set_of(value_at(word, 10)) |
                               set_of(value_at(word, 16)) | set_of(value_at(word, 16)) << 1;
    else
        instruction->written =
            set_of(value_at(word, 0)) | set_of(value_at(word, 16)) | set_of(base_at(word, 5));
    return INSTRUCTION_OTHER;
}

static enum instruction_kind classify(uint32_t word, struct instruction *instruction)
{
    if (matches(word, 0x1c000000, 0x14000000))
        return decode_control(word, instruction);
    if (matches(word, 0x1c000000, 0x10000000))
        return decode_with_constant(word, instruction);
    if (matches(word, 0x0a000000, 0x08000000))
        return decode_memory(word, instruction);
    if (matches(word, 0x0e000000, 0x0a000000))
        return decode_with_registers(word, instruction);
    if (bits(word, 16, 16) == 0)
        return INSTRUCTION_TRAP;

    /* Of the vector instructions, only conversions and moves give a general register a value. The
     * scalable ones may also move the stack pointer. */
    bool is_scalable = !matches(word, 0x0e000000, 0x0e000000);
    bool converts = matches(word, 0x5f200000, 0x1e000000) || matches(word, 0x5f20fc00, 0x1e200000);
    bool moves_element = matches(word, 0xbfe0ec00, 0x0e002c00);
    if (is_scalable || converts || moves_element)
        instruction->written = set_of(is_scalable ? base_at(word, 0) : value_at(word, 0));
    return INSTRUCTION_OTHER;
}

/* A PLT entry is one jump, though it takes several instructions:
 *
 *     adrp x16, PAGE;  ldr x17, [x16, OFFSET];  add x16, x16, OFFSET;  [autia1716;]  br x17 */
static bool decode_slot_jump(struct cursor code, struct instruction *instruction)
{
    uint32_t page = cursor_u32(&code);
    uint32_t load = cursor_u32(&code);
    uint32_t add = cursor_u32(&code);
    uint32_t jump = cursor_u32(&code);
    if (jump == AUTHENTICATE_X17)
        jump = cursor_u32(&code);
    if (!is_page_address(page) || base_at(page, 0) != 16 ||
        !matches(load, 0xffc003ff, 0xf9400211) || !matches(add, 0xffc003ff, 0x91000210) ||
        jump != 0xd61f0220)
        return false;
    int64_t pages = signed_bits(page, 5, 19) * 4 + bits(page, 29, 2);
    instruction->destination = (instruction->address / 4096 + (uint64_t)pages) * 4096 +
                               bits(load, 10, 12) * sizeof(uint64_t);
    instruction->kind = INSTRUCTION_SLOT_JUMP;
    return true;
}

bool arm64_decode(const unsigned char *code, size_t size, struct instruction *instruction)
{
    struct cursor rest = cursor_over(code, size);
    uint32_t word = cursor_u32(&rest);
    if (rest.overrun || instruction->address % ARM64_INSTRUCTION_SIZE != 0)
        return false;
    instruction->next = instruction->address + ARM64_INSTRUCTION_SIZE;
    instruction->kind = classify(word, instruction);
    if (decode_slot_jump(cursor_over(code, size), instruction))
        return true;

    /* A return probe swaps the link register, so it must not be moved past a use of that. */
    bool may_use_link = base_at(word, 0) == ARM64_LR || base_at(word, 5) == ARM64_LR ||
                        base_at(word, 16) == ARM64_LR;
    instruction->uses_return_address = may_use_link || instruction->written >> ARM64_LR & 1;
    return true;
}
