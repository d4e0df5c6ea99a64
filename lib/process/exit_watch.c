#include "process/exit_watch.h"

#include "base/units.h"
#include "process/hold/hold.h"
#include "process/proc.h"

#include <errno.h>
#include <signal.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#define TIMEOUT SECOND /* for the other threads to follow the first to their end */

/* A stop stays to be reported, with its signal, until we answer it. So none is lost if we die. */
#define LOOK_AT_TRACEES (WSTOPPED | WEXITED | WNOWAIT | __WALL | __WNOTHREAD)

static bool is_in_call(int32_t tid, int64_t wanted)
{
    struct blocked_call call;
    return read_blocked_call(tid, &call) == 0 && call.number == wanted;
}

static bool has_reached_its_end(int32_t tid)
{
    siginfo_t stop = {0};
    return waitid(P_PID, (id_t)tid, &stop, LOOK_AT_TRACEES | WNOHANG) != 0 ||
           stop.si_status >> 8 == PTRACE_EVENT_EXIT || proc_has_exited(tid);
}

/* An exec ends the other threads too, and waits for them. */
static bool all_threads_end(int32_t pid)
{
    for (nanoseconds start = time_now(); time_now() < start + TIMEOUT; nap_since(start)) {
        AUTO_FREE pid_array threads = proc_threads(pid);
        ARRAY_KEEP_IF(tid, &threads, !has_reached_its_end(*tid));
        if (threads.count == 0)
            return true;
        ARRAY_FOR_EACH(tid, &threads)
            if (is_in_call(*tid, SYS_execve) || is_in_call(*tid, SYS_execveat))
                return false;
    }
    return false;
}

static bool is_job_control(int number)
{
    return number == SIGSTOP || number == SIGTSTP || number == SIGTTIN || number == SIGTTOU;
}

/* Returns whether to go on. */
static bool answer_stop(const struct exit_watch *watch, int32_t tid, int status)
{
    int32_t pid = watch->child->pid;
    int event = status >> 8;
    if (event == PTRACE_EVENT_EXIT && !is_in_call(tid, SYS_exit)) {
        unsigned long ending;
        if (ptrace(PTRACE_GETEVENTMSG, tid, NULL, &ending) != 0)
            return true; /* it was ending alone, and the end of the process has overtaken it */
        if (ending == SIGKILL)
            return false;
        if (all_threads_end(pid)) {
            watch->at_exit(watch->context);
            return false;
        }
    }
    /* Only because it is traced does a signal that it ignores wake it. */
    if (event == 0)
        hide_interruption(tid, -1);
    /* An exec may have changed the thread's id, and ptrace refuses it until the stop is taken. */
    if (event == PTRACE_EVENT_EXEC)
        waitid(P_PID, (id_t)tid, &(siginfo_t){0}, WSTOPPED | WNOHANG | __WALL);
    if (event == PTRACE_EVENT_STOP && tgkill(pid, tid, 0) != 0) /* a clone, but no thread */
        ptrace(PTRACE_DETACH, tid, NULL, NULL);
    else if (event == PTRACE_EVENT_STOP && is_job_control(status & 0xff))
        ptrace(PTRACE_LISTEN, tid, NULL, NULL);
    else
        ptrace(PTRACE_CONT, tid, NULL, event == 0 ? (long)status : 0L);
    return true;
}

/* The only place where the thread can be cancelled. */
static bool wait_for_tracee(siginfo_t *stop)
{
    pthread_setcancelstate(PTHREAD_CANCEL_ENABLE, NULL);
    long failed = TEMP_FAILURE_RETRY(waitid(P_ALL, 0, stop, LOOK_AT_TRACEES));
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, NULL);
    return !failed;
}

static struct error *trace_from_exec(void *context)
{
    struct exit_watch *watch = context;
    long options = TRACER_OPTIONS | PTRACE_O_TRACEEXEC | PTRACE_O_TRACECLONE | PTRACE_O_TRACEEXIT;
    watch->child->stays_traced = ptrace(PTRACE_SETOPTIONS, watch->child->pid, NULL, options) == 0;
    return watch->at_exec ? watch->at_exec(watch->exec_context) : NULL;
}

/* The end of this thread releases whatever it still traces. */
static void *release_and_follow(void *context)
{
    struct exit_watch *watch = context;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, NULL);
    watch->tracer_id = gettid();
    watch->outcome = child_release(watch->child, trace_from_exec, watch);
    sem_post(&watch->has_released);

    siginfo_t *stop = &watch->stop;
    for (bool goes_on = watch->child->stays_traced; goes_on && wait_for_tracee(stop);) {
        if (stop->si_code == CLD_TRAPPED)
            goes_on = answer_stop(watch, stop->si_pid, stop->si_status);
        else if (stop->si_pid != watch->child->pid)
            waitpid(stop->si_pid, NULL, __WALL);
        else
            goes_on = false; /* its status is for child_has_ended */
    }
    return NULL;
}

struct error *exit_watch_release(struct exit_watch *watch, struct child *child,
                                 struct error *(*at_exec)(void *context), void *context)
{
    watch->child = child;
    watch->at_exec = at_exec;
    watch->exec_context = context;
    sem_init(&watch->has_released, 0, 0);
    if (pthread_create(&watch->tracer, NULL, release_and_follow, watch) != 0)
        return child_release(child, at_exec, context);
    TEMP_FAILURE_RETRY(sem_wait(&watch->has_released));
    return watch->outcome;
}

void exit_watch_end(struct exit_watch *watch)
{
    if (watch->tracer_id == 0)
        return;
    pthread_cancel(watch->tracer);
    pthread_join(watch->tracer, NULL);
    wait_until_tracees_are_free(watch->tracer_id);
    watch->tracer_id = 0;
}
