#include "arch/arch.h"

#include "arch/arm64.h"
#include "arch/x86_64.h"

#include <string.h>
#include <sys/auxv.h>
#include <unistd.h>

static const struct arch *const known[] = {&arch_x86_64, &arch_arm64, NULL};

const struct arch *const arch_assumed = &arch_x86_64;

const struct arch *arch_of_uname(const char *uname)
{
    const struct arch *const *arch = known;
    while (*arch && strcmp((*arch)->uname, uname) != 0)
        arch++;
    return *arch;
}

const struct arch *arch_of_elf_machine(unsigned machine)
{
    const struct arch *const *arch = known;
    while (*arch && (*arch)->elf_machine != machine)
        arch++;
    return *arch;
}

const struct arch *arch_host(void)
{
    const char *platform = (const char *)getauxval(AT_PLATFORM); /* NOLINT(*-int-to-ptr) */
    return arch_of_uname(platform ?: "") ?: arch_assumed;
}

uint32_t host_page_size(void)
{
    return (uint32_t)getpagesize();
}

bool is_page_size(uint64_t size)
{
    return __builtin_popcountll(size) == 1 && size >= ARCH_SMALLEST_PAGE && size <= 1 << 20;
}

void arch_unpack_registers(const struct arch *arch, uint64_t perf_mask, const void *words,
                           struct registers *registers)
{
    uint64_t by_bit[64];
    const char *word = words;
    for (uint64_t rest = perf_mask; rest; rest &= rest - 1, word += sizeof *by_bit)
        memcpy(&by_bit[__builtin_ctzll(rest)], word, sizeof *by_bit);
    *registers = (struct registers){0};
    for (unsigned number = 0; number < arch->register_count; number++) {
        const unsigned bit = arch->registers[number].perf_bit;
        if (!(perf_mask >> bit & 1))
            continue;
        registers->values[number] = by_bit[bit];
        registers->known |= REGISTER_BIT(number);
    }
}

uint64_t arch_perf_mask(const struct arch *arch, register_set registers)
{
    uint64_t mask = 0;
    for (unsigned number = 0; number < arch->register_count; number++)
        if (registers >> number & 1)
            mask |= UINT64_C(1) << arch->registers[number].perf_bit;
    return mask;
}

uint64_t arch_code_mask(const struct arch *arch, uint64_t end_of_code)
{
    return arch->signs_return_addresses && end_of_code > 1
               ? UINT64_MAX >> __builtin_clzll(end_of_code - 1)
               : UINT64_MAX;
}
