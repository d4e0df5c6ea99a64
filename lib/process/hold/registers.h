/* The general registers of a thread that we have stopped, on x86-64: the only processor whose
 * threads we change. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/ptrace.h>

/* For all our tracers. Without it, a stop at a system call becomes a fatal SIGTRAP if we die. */
#define TRACER_OPTIONS ((long)PTRACE_O_TRACESYSGOOD)

/* In the order of NT_PRSTATUS. */
struct thread_registers {
    uint64_t r15, r14, r13, r12, bp, bx, r11, r10, r9, r8, ax, cx, dx, si, di;
    int64_t call; /* the system call that it is in, or -1 */
    uint64_t ip, cs, flags, sp, ss, fs_base, gs_base, ds, es, fs, gs;
};

/* The kernel's own results for a call that it will start again, from ERESTARTSYS on. */
enum {
    RESTART_FIRST = 512,
    RESTART_UNLESS_HANDLED = 514,
    RESTART_BY_BLOCK = 516 /* with restart_syscall, which knows how much time is left */
};

/* False on any other processor too. */
bool get_registers(int32_t tid, struct thread_registers *registers);
bool set_registers(int32_t tid, const struct thread_registers *registers);
