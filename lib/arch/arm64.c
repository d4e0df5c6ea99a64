#include "arch/arm64.h"

#include "arch/arm64_decoder.h"

#include <elf.h>
#include <string.h>

/* The instruction that ends with code[last], or else an undefined one. */
static uint32_t word_ending(const unsigned char *code, size_t last)
{
    uint32_t word = 0;
    if ((last + 1) % sizeof word == 0)
        memcpy(&word, code + last + 1 - sizeof word, sizeof word);
    return word;
}

static bool is_fixed_call(const unsigned char *code, size_t last)
{
    return arm64_is_direct_call(word_ending(code, last));
}

static bool ends_call(const unsigned char *code, size_t last)
{
    return is_fixed_call(code, last) || arm64_is_indirect_call(word_ending(code, last));
}

#define X(number) [number] = {"%x" #number, number}

const struct arch arch_arm64 = {
    .name = "arm64",
    .uname = "aarch64",
    .elf_machine = EM_AARCH64,
    .plt_relocation = R_AARCH64_JUMP_SLOT,
    .got_relocation = R_AARCH64_GLOB_DAT,
    .tls_module_relocation = R_AARCH64_TLS_DTPMOD,
    .tls_offset_relocation = R_AARCH64_TLS_TPREL,
    .tls_descriptor_relocation = R_AARCH64_TLSDESC,
    .thread_layout = {.has_variables_above = true,
                      .control_block_size = 1856,
                      .distance_to_frames = 256},

    .trampoline_page = 0xfffffffff000,
    .shadow_stacks_since = "6.18",

    .register_count = ARM64_PC + 1,
    /* clang-format off */
    .registers = {
        X(0),  X(1),  X(2),  X(3),  X(4),  X(5),  X(6),  X(7),  X(8),  X(9),  X(10),
        X(11), X(12), X(13), X(14), X(15), X(16), X(17), X(18), X(19), X(20), X(21),
        X(22), X(23), X(24), X(25), X(26), X(27), X(28), X(29), X(30),
        [ARM64_SP] = {"%sp", ARM64_SP}, [ARM64_PC] = {"%pc", ARM64_PC},
    },
    /* clang-format on */
    .instruction_pointer = ARM64_PC,
    .return_address = ARM64_LR,
    .stack_pointer = ARM64_SP,
    .frame_pointer = ARM64_FP,
    .result = 0,
    .call_number = 8,
    .names_close = "\x28\x07\x80\xd2",
    .names_close_size = ARM64_INSTRUCTION_SIZE,
    .argument_count = 6,
    .arguments = {0, 1, 2, 3, 4, 5},
    .callee_saved = REGISTER_BIT(ARM64_FP + 1) - REGISTER_BIT(19),
    .signs_return_addresses = true,

    .with_frame_pointer =
        {ARM64_FP, .cfa_offset = 16, .saved_count = 2, {ARM64_FP, ARM64_LR}, {-16, -8}},
    .has_floating_frame_records = true,
    .at_ret = {ARM64_SP, .cfa_offset = 0},
    .signal_registers_offset = 312,
    .signal_return_instruction = 0xd2801168, /* mov x8, #139 */
    .thread_state = {.notes = {NT_PRSTATUS, NT_PRFPREG, NT_ARM_TLS},
                     .general_size = 34 * sizeof(uint64_t),
                     .stack_pointer = {NT_PRSTATUS, ARM64_SP},
                     .frame_pointer = {NT_PRSTATUS, ARM64_FP},
                     .instruction_pointer = {NT_PRSTATUS, ARM64_PC},
                     .link_register = {NT_PRSTATUS, ARM64_LR},
                     .thread_pointer = {NT_ARM_TLS, 0},
                     .system_call = {NT_PRSTATUS, 8},
                     .system_call_instruction = ARM64_SYSTEM_CALL,
                     /* mmap, mprotect, munmap, brk, mremap, madvise */
                     .memory_calls = {222, 226, 215, 214, 216, 233},
                     .futex_call = 98,
                     .breakpoint_size = 4,
                     .epoll_calls = {22, 22, 441}},
    .task_layout = {34 * sizeof(uint64_t), "thread.uw.tp_value", "thread.uw.fpsimd_state.vregs",
                    8 * 16, 8 * 16},

    .ends_call = ends_call,
    .is_fixed_call = is_fixed_call,
    .decode = arm64_decode,
};
