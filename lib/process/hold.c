#include "process/hold.h"

#include "base/intern.h"
#include "base/parallel.h"
#include "process/interruptions.h"
#include "process/proc.h"

#include <errno.h>
#include <pthread.h>
#include <sys/ptrace.h>
#include <sys/wait.h>
#include <unistd.h>

#define REAPING_PERIOD (20 * MILLISECOND)
/* WNOWAIT keeps a signal that the thread was about to take, to be delivered on release. */
#define LOOK_AT_THREAD (WSTOPPED | WEXITED | WNOWAIT | WNOHANG | __WALL)

struct hold {
    int32_t pid;
    nanoseconds deadline; /* a thread in uninterruptible sleep may not stop for long */
    struct error *(*work)(void *context);
    void *context;
    const char **obstacle;
    struct error *outcome;
    pid_t tracer;
    pthread_mutex_t lock; /* over changes to the two below, which only the tracer makes */
    struct number_set seen;
    int32_t seizing; /* the thread that it is attaching to, or 0 */
};

static bool wait_until_stopped(const struct hold *hold, int32_t tid)
{
    for (;; usleep(50)) {
        siginfo_t status = {0};
        if (waitid(P_PID, (id_t)tid, &status, LOOK_AT_THREAD) != 0 || status.si_pid != 0)
            return true;
        if (tid == hold->pid && proc_has_exited(tid)) /* not reported while other threads live */
            return true;
        if (time_now() > hold->deadline)
            return false;
    }
}

static void note_seizing(struct hold *hold, int32_t tid)
{
    pthread_mutex_lock(&hold->lock);
    hold->seizing = tid;
    if (tid)
        number_set_add(&hold->seen, (uint64_t)tid);
    pthread_mutex_unlock(&hold->lock);
}

static void stop_new_threads(struct hold *hold)
{
    size_t known = hold->seen.numbers.count;
    AUTO_FREE pid_array threads = proc_threads(hold->pid);
    ARRAY_FOR_EACH(tid, &threads) {
        if (number_set_find(&hold->seen, (uint64_t)*tid) != NO_ID)
            continue;
        note_seizing(hold, *tid);
        if (ptrace(PTRACE_SEIZE, *tid, NULL, TRACER_OPTIONS) == 0)
            ptrace(PTRACE_INTERRUPT, *tid, NULL, NULL);
        else if (errno != ESRCH && !proc_has_exited(*tid))
            *hold->obstacle = "ptrace is forbidden, or a debugger is attached";
    }
    note_seizing(hold, 0);

    for (size_t i = known; i < hold->seen.numbers.count; i++) {
        int32_t tid = (int32_t)hold->seen.numbers.items[i];
        if (wait_until_stopped(hold, tid))
            hide_interruption(tid);
        else
            *hold->obstacle = *hold->obstacle ?: "one of its threads would not stop";
    }
}

/* A listing breaks off at a thread that ends just then, so only the kernel's count is proof. */
static bool holds_all_threads(const struct hold *hold)
{
    uint64_t still = 0;
    bool has_leader = false;
    ARRAY_FOR_EACH(tid, &hold->seen.numbers) {
        siginfo_t status = {0};
        waitid(P_PID, (id_t)*tid, &status, LOOK_AT_THREAD);
        still += status.si_pid != 0;
        has_leader |= status.si_pid == hold->pid;
    }
    still += !has_leader && proc_has_exited(hold->pid);
    return proc_status_number(hold->pid, "Threads") <= still;
}

/* The tracer is a thread of its own, since its end releases even those that never stopped. */
static void *hold_and_work(void *context)
{
    struct hold *hold = context;
    hold->tracer = gettid();
    for (stop_new_threads(hold); !*hold->obstacle && !holds_all_threads(hold); usleep(50)) {
        if (time_now() > hold->deadline)
            *hold->obstacle = "it starts threads faster than they can be stopped";
        else
            stop_new_threads(hold);
    }
    hold->outcome = hold->work(hold->context);
    return NULL;
}

/* A wait for a tracee's end takes its stop too, with any signal that it was about to get. */
static void reap_if_ended(int32_t tid)
{
    siginfo_t status = {0};
    waitid(P_PID, (id_t)tid, &status, LOOK_AT_THREAD);
    if (status.si_code == CLD_EXITED || status.si_code == CLD_KILLED ||
        status.si_code == CLD_DUMPED)
        waitid(P_PID, (id_t)tid, &status, WEXITED | WNOHANG | __WALL);
}

/* A thread that calls exec kills the others and waits until their tracer has reaped them, while
 * attaching to it waits for the exec. Only a third thread can end that deadlock. */
static void reap_for_tracer(struct hold *hold)
{
    pthread_mutex_lock(&hold->lock);
    if (hold->seizing)
        ARRAY_FOR_EACH(tid, &hold->seen.numbers)
            if (*tid != (uint64_t)hold->pid)
                reap_if_ended((int32_t)*tid);
    pthread_mutex_unlock(&hold->lock);
}

void wait_until_tracees_are_free(int32_t joined_tracer)
{
    for (int tries = 0; tries < 1000 && tgkill(getpid(), joined_tracer, 0) == 0; tries++)
        usleep(50);
}

static void wait_for_tracer(struct hold *hold, pthread_t tracer)
{
    while (!join_within(tracer, REAPING_PERIOD))
        reap_for_tracer(hold);
    wait_until_tracees_are_free(hold->tracer);
}

sigset_t defer_suspension(void)
{
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGTSTP);
    sigaddset(&signals, SIGTTIN);
    sigaddset(&signals, SIGTTOU);
    sigset_t before;
    pthread_sigmask(SIG_BLOCK, &signals, &before);
    return before;
}

void restore_signal_mask(const sigset_t *mask)
{
    pthread_sigmask(SIG_SETMASK, mask, NULL);
}

struct error *while_holding(int32_t pid, nanoseconds patience, struct error *(*work)(void *context),
                            void *context, const char **obstacle)
{
    CLEANUP(restore_signal_mask) sigset_t before = defer_suspension();
    *obstacle = NULL;
    struct hold hold = {.pid = pid,
                        .deadline = saturating_add(time_now(), patience),
                        .work = work,
                        .context = context,
                        .obstacle = obstacle,
                        .lock = PTHREAD_MUTEX_INITIALIZER};
    /* Two of our threads that wanted the same process would take each other for debuggers. */
    static pthread_mutex_t one_at_a_time = PTHREAD_MUTEX_INITIALIZER;
    pthread_mutex_lock(&one_at_a_time);
    pthread_t tracer;
    errno = pthread_create(&tracer, NULL, hold_and_work, &hold);
    if (errno == 0)
        wait_for_tracer(&hold, tracer);
    else
        hold.outcome = error_from_errno("cannot start a thread");
    pthread_mutex_unlock(&one_at_a_time);
    number_set_deinit(&hold.seen);
    return hold.outcome;
}
