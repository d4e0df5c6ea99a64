#include "gate/remote/seccomp.h"

#include "process/proc.h"

#include <errno.h>
#include <linux/filter.h>
#include <sys/ptrace.h>

struct machine {
    uint32_t a, x, memory[BPF_MEMWORDS];
    const struct seccomp_data *call;
};

static bool load(const struct machine *machine, struct sock_filter step, uint32_t *value)
{
    unsigned mode = BPF_MODE(step.code);
    if (mode == BPF_ABS && step.k <= sizeof *machine->call - sizeof *value)
        memcpy(value, (const char *)machine->call + step.k, sizeof *value);
    else if (mode == BPF_MEM)
        *value = machine->memory[step.k % BPF_MEMWORDS];
    else if (mode == BPF_IMM || mode == BPF_LEN)
        *value = mode == BPF_IMM ? step.k : sizeof *machine->call;
    else
        return false;
    return true;
}

static bool compute(uint32_t *a, unsigned operation, uint32_t b)
{
    /* clang-format off */
    switch (operation) {
    case BPF_ADD: *a += b; return true;
    case BPF_SUB: *a -= b; return true;
    case BPF_MUL: *a *= b; return true;
    case BPF_AND: *a &= b; return true;
    case BPF_OR:  *a |= b; return true;
    case BPF_XOR: *a ^= b; return true;
    case BPF_NEG: *a = -*a; return true;
    case BPF_LSH: *a <<= b % 32; return b < 32;
    case BPF_RSH: *a >>= b % 32; return b < 32;
    case BPF_DIV: *a /= b ?: 1; return b > 0;
    default:      return false;
    }
    /* clang-format on */
}

static uint32_t steps_to_skip(struct sock_filter step, uint32_t a, uint32_t b)
{
    unsigned test = BPF_OP(step.code);
    bool holds = test == BPF_JEQ   ? a == b
                 : test == BPF_JGT ? a > b
                 : test == BPF_JGE ? a >= b
                                   : a & b;
    return test == BPF_JA ? step.k : holds ? step.jt : step.jf;
}

/* For all but jumps and returns. */
static bool execute(struct machine *machine, struct sock_filter step, uint32_t operand)
{
    unsigned class = BPF_CLASS(step.code);
    if (class == BPF_LD || class == BPF_LDX)
        return load(machine, step, class == BPF_LD ? &machine->a : &machine->x);
    if (class == BPF_ALU)
        return compute(&machine->a, BPF_OP(step.code), operand);
    if (class == BPF_ST || class == BPF_STX)
        machine->memory[step.k % BPF_MEMWORDS] = class == BPF_ST ? machine->a : machine->x;
    else if (BPF_MISCOP(step.code) == BPF_TAX)
        machine->x = machine->a;
    else
        machine->a = machine->x;
    return true;
}

uint32_t run_seccomp_filter(const struct sock_filter *filter, size_t length,
                            const struct seccomp_data *call)
{
    struct machine machine = {.call = call};
    for (size_t next = 0; next < length;) {
        struct sock_filter step = filter[next++];
        uint32_t operand = BPF_SRC(step.code) == BPF_X ? machine.x : step.k;
        if (BPF_CLASS(step.code) == BPF_RET)
            return BPF_RVAL(step.code) == BPF_A ? machine.a : step.k;
        if (BPF_CLASS(step.code) == BPF_JMP)
            next += steps_to_skip(step, machine.a, operand);
        else if (!execute(&machine, step, operand))
            break;
    }
    return SECCOMP_RET_KILL_PROCESS;
}

struct error *check_seccomp(int32_t tid, const struct seccomp_data *call, const char *name)
{
    uint64_t mode = proc_status_number(tid, "Seccomp");
    if (mode == SECCOMP_MODE_DISABLED)
        return NULL;
    AUTO_FREE struct sock_filter *filter = must_alloc(BPF_MAXINSNS, sizeof *filter);
    for (long index = 0; mode == SECCOMP_MODE_FILTER; index++) {
        long length = ptrace(PTRACE_SECCOMP_GET_FILTER, tid, index, filter);
        if (length < 0 && errno == ENOENT && index > 0)
            return NULL;
        if (length < 0)
            return error_from_errno("it has a seccomp filter, which cannot be read from here");
        uint32_t action =
            run_seccomp_filter(filter, (size_t)length, call) & SECCOMP_RET_ACTION_FULL;
        if (action != SECCOMP_RET_ALLOW && action != SECCOMP_RET_LOG)
            break;
    }
    return error_new("its seccomp filter forbids %s, which perf-leak needs it to call", name);
}
