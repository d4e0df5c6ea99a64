/* The registers of a thread that the test has stopped, read without the processor's table. */
#pragma once

#include "arch/arch.h"
#include "unit.h"

#include <elf.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/uio.h>
#include <sys/user.h>

static inline struct registers registers_of(pid_t tid)
{
    struct user_regs_struct user;
    struct iovec set = {&user, sizeof user};
    assert_int_equal(ptrace(PTRACE_GETREGSET, tid, (long)NT_PRSTATUS, &set), 0);
#ifdef __aarch64__
    struct registers registers = {.known = REGISTER_BIT(33) - 1};
    memcpy(registers.values, &user, sizeof registers.values);
    return registers;
#else
    return (struct registers){{user.rax, user.rdx, user.rcx, user.rbx, user.rsi, user.rdi, user.rbp,
                               user.rsp, user.r8, user.r9, user.r10, user.r11, user.r12, user.r13,
                               user.r14, user.r15, user.rip},
                              REGISTER_BIT(17) - 1};
#endif
}
