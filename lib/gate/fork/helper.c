#include "gate/fork/helper.h"

#include "gate/fork/hazards.h"
#include "gate/remote/errand.h"
#include "gate/remote/seccomp.h"

#include <linux/audit.h>
#include <sched.h>
#include <signal.h>
#include <sys/syscall.h>
#include <unistd.h>

#define THREAD_FLAGS                                                                    \
    (CLONE_VM | CLONE_FS | CLONE_FILES | CLONE_SIGHAND | CLONE_THREAD | CLONE_SYSVSEM | \
     CLONE_UNTRACED)
/* With descriptors of its own, the child would keep open what the process closes. */
#define CHILD_FLAGS CLONE_FILES
#define REAPS_ITSELF (UINT64_C(1) << 34) /* CLONE_AUTOREAP */
#define ALL_SIGNALS "\xff\xff\xff\xff\xff\xff\xff\xff"
#define TIME_TO_END (2 * SECOND)

/* The calls of x86-64, and the places in the helper's code. */
enum {
    CALL_POLL = 7,
    CALL_SIGPROCMASK = 14,
    CALL_CLONE = 56,
    CALL_EXIT = 60,
    CALL_WAIT = 61,
    CALL_RESTART = 219,
    CALL_CLONE3 = 435,
    SLEEP_MS = 1024,

    AT_LAST_CALL = 17,
    AT_FORK_AND_WAIT = 31,
    AT_ARGUMENTS = 64,
    ARGUMENTS_SIZE = 64, /* of clone3 */
    CALL_SIZE = 2,
    EXIT_SIZE = 12,
};

/* clang-format off */
static const unsigned char code[AT_ARGUMENTS + ARGUMENTS_SIZE] = {
    0xbf, 0, 0, 0, 0,                 /* mov $0, %edi */
    0x31, 0xf6,                       /* xor %esi, %esi */
    0xba, 0, SLEEP_MS >> 8, 0, 0,     /* mov $SLEEP_MS, %edx */
    0xb8, CALL_POLL, 0, 0, 0,         /* mov $CALL_POLL, %eax */
    [AT_LAST_CALL] = 0x0f, 0x05,      /* syscall */
    0xbf, 0, 0, 0, 0,                 /* end: mov $0, %edi */
    0xb8, CALL_EXIT, 0, 0, 0,         /* mov $CALL_EXIT, %eax */
    0x0f, 0x05,                       /* syscall */
    [AT_FORK_AND_WAIT] = 0x0f, 0x05,  /* syscall */
    0x85, 0xc0,                       /* test %eax, %eax */
    0x7e, 256 - 18,                   /* jle end */
    0x89, 0xc7,                       /* mov %eax, %edi */
    0xba, 0, 0, 0, __WALL >> 24,      /* mov $__WALL, %edx */
    0xb8, CALL_WAIT, 0, 0, 0,         /* mov $CALL_WAIT, %eax */
    0xeb, 256 - 34,                   /* jmp AT_LAST_CALL */
    [AT_ARGUMENTS] = 0, CHILD_FLAGS >> 8, 0, 0, REAPS_ITSELF >> 32,
};
/* clang-format on */

static bool kernel_can_reap(void)
{
#ifdef SYS_clone3
    const long child = syscall(SYS_clone3, &code[AT_ARGUMENTS], ARGUMENTS_SIZE);
    if (child == 0)
        _exit(EXIT_SUCCESS);
    return child > 0;
#else
    return false;
#endif
}

static struct error *check_call(int32_t tid, uint64_t at, const char *name,
                                struct seccomp_data call)
{
    call.arch = AUDIT_ARCH_X86_64;
    call.instruction_pointer = at + CALL_SIZE;
    return check_seccomp(tid, &call, name);
}

/* The helper inherits the filters of the thread that starts it. */
static struct error *check_calls(int32_t tid, uint64_t origin, void *context)
{
    struct helper *helper = context;
    const uint64_t last = origin + AT_LAST_CALL;
    helper->code = origin;
    TRY(check_call(tid, last, "poll", (struct seccomp_data){CALL_POLL, .args[2] = SLEEP_MS}));
    TRY(check_call(tid, last, "restart_syscall", (struct seccomp_data){.nr = CALL_RESTART}));
    TRY(check_call(tid, last + EXIT_SIZE, "exit", (struct seccomp_data){.nr = CALL_EXIT}));
    struct error *error = check_call(
        tid, last, "clone3",
        (struct seccomp_data){CALL_CLONE3, .args = {origin + AT_ARGUMENTS, ARGUMENTS_SIZE}});
    helper->reaps_itself &= !error;
    error_free(error);
    if (helper->reaps_itself)
        return NULL;
    TRY(check_call(tid, origin + AT_FORK_AND_WAIT, "clone",
                   (struct seccomp_data){CALL_CLONE, .args = {CHILD_FLAGS}}));
    TRY(check_call(tid, last, "wait4", (struct seccomp_data){CALL_WAIT, .args = {1, 0, __WALL}}));
    return check_waits(tid);
}

/* The process may have a namespace of its own, where the last of a thread's ids holds. */
static int32_t find_thread(int32_t pid, int64_t own_id)
{
    AUTO_FREE pid_array tids = proc_threads(pid);
    for (size_t i = tids.count; i-- > 0;) {
        AUTO_FREE char *status = proc_thread_status(tids.items[i]);
        struct span ids = proc_find_value(status, "NSpid");
        uint64_t id = (uint64_t)tids.items[i];
        while (span_take_decimal(&ids, &id))
            ids = span_trim(ids);
        if (id == (uint64_t)own_id)
            return tids.items[i];
    }
    return 0;
}

/* It blocks the signals itself, since we may die before we have, and the helper inherits the mask.
 */
static struct error *start_in_held_process(struct held *held, void *context)
{
    struct helper *helper = context;
    struct errand_call calls[] = {{"rt_sigprocmask", CALL_SIGPROCMASK, 4,
                                   .arguments = {SIG_SETMASK, ERRAND_TEXT, 0, sizeof(uint64_t)}},
                                  {"clone", CALL_CLONE, 5, {THREAD_FLAGS}, .starts_thread = true}};
    const struct span thread_code = {(const char *)code, (const char *)code + sizeof code};
    TRY(run_errand(held, &(struct errand){calls, COUNT_OF(calls), ALL_SIGNALS, thread_code,
                                          check_calls, helper}));
    helper->tid = find_thread(held->pid, calls[1].result);
    return helper->tid ? NULL : error_new("the thread that was to fork it has ended");
}

struct error *start_helper(int32_t pid, nanoseconds max_pause, struct helper *helper)
{
    *helper = (struct helper){.reaps_itself = kernel_can_reap()};
    return change_process(pid, max_pause, CHANGE_BY_ERRAND, start_in_held_process, helper);
}

bool aim_helper(const struct helper *helper, bool forks)
{
    struct thread_registers registers;
    if (!get_registers(helper->tid, &registers))
        return false;
    const uint64_t fork = helper->reaps_itself ? AT_LAST_CALL : AT_FORK_AND_WAIT;
    registers.call = -1;
    registers.ip = helper->code + (forks ? fork : AT_LAST_CALL + CALL_SIZE);
    registers.ax = helper->reaps_itself ? CALL_CLONE3 : CALL_CLONE;
    registers.di = helper->reaps_itself ? helper->code + AT_ARGUMENTS : CHILD_FLAGS;
    registers.si = helper->reaps_itself ? ARGUMENTS_SIZE : 0;
    registers.dx = registers.r10 = registers.r8 = 0;
    return set_registers(helper->tid, &registers);
}

static struct error *erase_code(struct held *held, void *unused)
{
    (void)unused;
    return erase_old_errands(held);
}

/* Code that is left does no harm, and the next errand erases it. */
void clear_up_helper(int32_t pid, nanoseconds max_pause, const struct helper *helper)
{
    const nanoseconds start = time_now();
    while (helper->tid && !proc_has_exited(helper->tid) && time_now() - start < TIME_TO_END)
        nap_since(start);
    if (helper->code)
        error_free(change_process(pid, max_pause, CHANGE_BY_WRITING, erase_code, NULL));
}
