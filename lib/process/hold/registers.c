#include "process/hold/registers.h"

#include "arch/arch.h"

#include <elf.h>
#include <sys/ptrace.h>
#include <sys/uio.h>

bool get_registers(int32_t tid, struct thread_registers *registers)
{
    struct iovec set = {registers, sizeof *registers};
    return arch_host()->elf_machine == EM_X86_64 &&
           ptrace(PTRACE_GETREGSET, tid, (long)NT_PRSTATUS, &set) == 0 &&
           set.iov_len == sizeof *registers;
}

bool set_registers(int32_t tid, const struct thread_registers *registers)
{
    struct thread_registers copy = *registers;
    return ptrace(PTRACE_SETREGSET, tid, (long)NT_PRSTATUS, &(struct iovec){&copy, sizeof copy}) ==
           0;
}
