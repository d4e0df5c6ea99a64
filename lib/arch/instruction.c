#include "arch/instruction.h"

#include "base/memory.h"

#include <capstone.h>
#include <stdlib.h>

struct disassembler {
    const struct arch *arch;
    csh handle;
    cs_insn *scratch;
};

struct disassembler *disassembler_create(const struct arch *arch)
{
    struct disassembler *disassembler = must_alloc(1, sizeof *disassembler);
    disassembler->arch = arch;
    if (cs_open(arch->capstone_arch, (cs_mode)arch->capstone_mode, &disassembler->handle) ==
        CS_ERR_OK) {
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

bool disassemble(struct disassembler *disassembler, const void *code, size_t size, uint64_t address,
                 struct instruction *instruction)
{
    const uint8_t *bytes = code;
    uint64_t next = address;
    const cs_insn *raw = disassembler->scratch;
    if (!raw || !cs_disasm_iter(disassembler->handle, &bytes, &size, &next, disassembler->scratch))
        return false;
    *instruction = (struct instruction){
        .address = address, .next = next, .target = NO_REGISTER, .source = NO_REGISTER};
    disassembler->arch->describe(disassembler->handle, raw, instruction);
    return true;
}
