#include "gate/remote/borrowing.h"

#include "base/io/file.h"
#include "elf/elf_file.h"

#define TIMEOUT SECOND

enum {
    /* Requests that older headers lack. */
    GET_RSEQ_CONFIGURATION = 0x420f,
    GET_SYSCALL_DISPATCH = 0x4211,
    SYSTEM_CALL_STOP = SIGTRAP | 0x80,
};

/* By the section in which every library for them lists them. */
static bool runs_code_with_sequences(const struct held *held, const struct resting_thread *thread)
{
    const struct proc_mapping *mapping = proc_mapping_at(&held->maps, thread->registers.ip);
    AUTO_CLOSE int file = mapping ? proc_open_mapped(held->tid, mapping) : -1;
    CLEANUP(elf_end_pointee) Elf *elf = file >= 0 ? elf_open(file) : NULL;
    return elf && elf_find_section(elf, "__rseq_cs");
}

/* The kernel aborts a restartable sequence only if it finds the thread still inside. */
static bool may_be_in_sequence(const struct held *held, const struct resting_thread *thread)
{
    struct {
        uint64_t address, others[2];
    } area = {0};
    if (thread->registers.call >= 0)
        return false;
    if (ptrace((enum __ptrace_request)GET_RSEQ_CONFIGURATION, thread->tid, sizeof area, &area) < 0)
        return runs_code_with_sequences(held, thread); /* before Linux 5.13 */
    uint64_t sequence = 0;
    return area.address != 0 &&
           held_read(held, area.address + sizeof(uint64_t), &sequence, sizeof sequence) &&
           sequence != 0;
}

/* As under Wine: its system calls from elsewhere become SIGSYS. */
static bool diverts_its_calls(int32_t tid)
{
    uint64_t settings[4] = {0};
    ptrace((enum __ptrace_request)GET_SYSCALL_DISPATCH, tid, sizeof settings, settings);
    return settings[0] != 0;
}

static bool is_fit(const struct held *held, const struct resting_thread *thread)
{
    return !thread->is_asleep && !thread->is_occupied && !may_be_in_sequence(held, thread) &&
           !diverts_its_calls(thread->tid);
}

/* Some filters are only for the threads that handle strangers' data. */
static bool is_better(const struct resting_thread *thread, const struct resting_thread *best)
{
    return !best || (proc_status_number(best->tid, "Seccomp") != 0 &&
                     proc_status_number(thread->tid, "Seccomp") == 0);
}

struct error *choose_thread(const struct held *held, struct borrowed *thread)
{
    const struct resting_thread *best = NULL;
    ARRAY_FOR_EACH(candidate, &held->threads)
        if (is_better(candidate, best) && is_fit(held, candidate))
            best = candidate;
    if (!best)
        return for_now(error_new("none of its threads is free to make a system call: a stop could "
                                 "cut short what they wait for; try again while it is at work"));
    *thread = (struct borrowed){best->tid, best->registers, 0};
    return ptrace(PTRACE_GETSIGMASK, thread->tid, sizeof thread->mask, &thread->mask) == 0
               ? NULL
               : error_from_errno("the signal mask of thread %d cannot be read", thread->tid);
}

bool borrowed_jump(const struct borrowed *thread, uint64_t code)
{
    struct thread_registers registers;
    if (!get_registers(thread->tid, &registers))
        return false;
    registers.ip = code;
    registers.call = -1; /* or the kernel would step back, to start that call again */
    return set_registers(thread->tid, &registers);
}

/* In this order, in case we die. The mask of a call such as sigsuspend must not outlast the call,
 * or its signal would come before it has begun again. And only the errand's code unblocks the rest.
 */
bool borrowed_send(const struct borrowed *thread, uint64_t code)
{
    uint64_t all = UINT64_MAX;
    return ptrace(PTRACE_SETSIGMASK, thread->tid, sizeof all, &thread->mask) == 0 &&
           borrowed_jump(thread, code) &&
           ptrace(PTRACE_SETSIGMASK, thread->tid, sizeof all, &all) == 0;
}

bool run_to_system_call(int32_t tid, nanoseconds deadline)
{
    for (long signal = 0; ptrace(PTRACE_SYSCALL, tid, NULL, signal) == 0;) {
        int status = wait_for_stop(tid, deadline);
        if (status < 0 || status >> 8 == PTRACE_EVENT_EXIT || status >> 8 == PTRACE_EVENT_EXEC)
            return false;
        if (status == SYSTEM_CALL_STOP)
            return true;
        signal = status >> 8 == 0 ? status : 0;
    }
    return false;
}

bool run_to_plain_stop(int32_t tid, nanoseconds deadline)
{
    return ptrace(PTRACE_INTERRUPT, tid, NULL, NULL) == 0 &&
           ptrace(PTRACE_CONT, tid, NULL, NULL) == 0 &&
           wait_for_stop(tid, deadline) >> 8 == PTRACE_EVENT_STOP;
}

bool borrowed_make_call(const struct borrowed *thread, int64_t *result)
{
    nanoseconds deadline = time_now() + TIMEOUT;
    struct thread_registers registers;
    for (int stops = 0; stops < 2; stops++) /* its entry and its exit */
        if (!run_to_system_call(thread->tid, deadline))
            return false;
    if (!get_registers(thread->tid, &registers))
        return false;
    *result = (int64_t)registers.ax;
    return true;
}

/* In the stop that it was taken from, the kernel has yet to decide about its own interrupted call,
 * and does so in view of the signals that have come meanwhile. */
bool borrowed_give_back(const struct borrowed *thread)
{
    return run_to_plain_stop(thread->tid, time_now() + TIMEOUT) &&
           set_registers(thread->tid, &thread->registers);
}
