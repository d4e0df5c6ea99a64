#include "process/hold.h"

#include "base/intern.h"
#include "base/units.h"
#include "process/proc.h"

#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <sys/ptrace.h>
#include <sys/wait.h>
#include <unistd.h>

#define PATIENCE (3 * SECOND) /* a thread in uninterruptible sleep may not stop for long */

struct hold {
    int32_t pid;
    struct error *(*work)(void *context);
    void *context;
    struct number_set seen;
    const char *obstacle;
    struct error *outcome;
};

/* WNOWAIT leaves a signal that the thread was about to take in place, to be delivered on release.
 */
static bool wait_until_stopped(int32_t tid, nanoseconds deadline)
{
    for (;; usleep(100)) {
        siginfo_t status = {0};
        if (waitid(P_PID, (id_t)tid, &status, WSTOPPED | WEXITED | WNOWAIT | WNOHANG | __WALL) !=
                0 ||
            status.si_pid != 0)
            return true;
        if (time_now() > deadline)
            return false;
    }
}

/* Returns whether there were any. */
static bool stop_new_threads(struct hold *hold, nanoseconds deadline)
{
    size_t known = hold->seen.numbers.count;
    AUTO_FREE pid_array threads = proc_threads(hold->pid);
    ARRAY_FOR_EACH(tid, &threads) {
        if (number_set_find(&hold->seen, (uint64_t)*tid) != NO_ID)
            continue;
        number_set_add(&hold->seen, (uint64_t)*tid);
        if (ptrace(PTRACE_SEIZE, *tid, NULL, NULL) == 0)
            ptrace(PTRACE_INTERRUPT, *tid, NULL, NULL);
        else if (errno != ESRCH && !proc_has_exited(*tid))
            hold->obstacle = "ptrace is forbidden, or a debugger is attached";
    }

    for (size_t i = known; i < hold->seen.numbers.count; i++)
        if (!wait_until_stopped((int32_t)hold->seen.numbers.items[i], deadline))
            hold->obstacle = "one of its threads would not stop";
    return hold->seen.numbers.count > known;
}

/* The tracer is a thread of its own, since its end releases even those that never stopped. */
static void *hold_and_work(void *context)
{
    struct hold *hold = context;
    nanoseconds deadline = time_now() + PATIENCE;
    while (stop_new_threads(hold, deadline) && !hold->obstacle)
        if (time_now() > deadline)
            hold->obstacle = "it starts threads faster than they can be stopped";
    hold->outcome = hold->work(hold->context);
    return NULL;
}

struct error *while_holding(int32_t pid, struct error *(*work)(void *context), void *context,
                            const char **obstacle)
{
    /* Ctrl-Z must not suspend us, and the target with us. */
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, &before);

    struct hold hold = {.pid = pid, .work = work, .context = context};
    pthread_t tracer;
    errno = pthread_create(&tracer, NULL, hold_and_work, &hold);
    if (errno == 0)
        pthread_join(tracer, NULL);
    else
        hold.outcome = error_from_errno("cannot start a thread");
    pthread_sigmask(SIG_SETMASK, &before, NULL);

    *obstacle = hold.obstacle;
    number_set_deinit(&hold.seen);
    return hold.outcome;
}
