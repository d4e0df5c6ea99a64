#include "gate/code/jump_tables.h"

#include "elf/elf_file.h"

enum {
    LONGEST_TABLE = 1024
};

/* Position-independent code has tables of distances from the table itself. */
static bool table_leads_to(const struct binary *binary, uint64_t table, uint64_t address)
{
    size_t size = 0;
    const unsigned char *entries = binary_bytes(binary, table, PF_R, &size);
    uint32_t distance = (uint32_t)(address - table);
    for (size_t i = 0; entries && i < MIN(size / sizeof distance, LONGEST_TABLE); i++)
        if (memcmp(entries + i * sizeof distance, &distance, sizeof distance) == 0)
            return true;
    return false;
}

static bool has_computed_jump(const struct flow *flow)
{
    ARRAY_FOR_EACH(node, &flow->nodes)
        if (node->instruction.kind == INSTRUCTION_BLIND_JUMP)
            return true;
    return false;
}

static bool is_among_constants(const struct binary *binary, uint64_t address)
{
    Elf_Data *data = elf_rawdata(elf_find_section(binary->elf, ".rodata"), NULL);
    return data && data->d_buf && memmem(data->d_buf, data->d_size, &address, sizeof address);
}

bool may_be_in_jump_table(const struct flow *flow, uint64_t address)
{
    if (!has_computed_jump(flow))
        return false;
    ARRAY_FOR_EACH(node, &flow->nodes) {
        const struct instruction *instruction = &node->instruction;
        if (instruction->displacement_at <= 1)
            continue;
        size_t size;
        const unsigned char *bytes = binary_bytes(flow->binary, instruction->address, PF_X, &size);
        if (table_leads_to(flow->binary, operand_address(instruction, bytes), address))
            return true;
    }
    return is_among_constants(flow->binary, address);
}
