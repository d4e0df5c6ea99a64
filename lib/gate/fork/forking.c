/* One thread of ours, the keeper, traces the helper and then the child. If it ends, they both do.
 */
#include "gate/fork/forking.h"

#include "base/io/file.h"
#include "base/io/parallel.h"
#include "base/io/room.h"
#include "gate/fork/hazards.h"
#include "gate/fork/helper.h"

#include <fcntl.h>
#include <sched.h>
#include <semaphore.h>
#include <unistd.h>

#define TIME_TO_STOP SECOND
#define TIME_TO_FORK (60 * SECOND)
#define LONGEST_NAP (2 * MILLISECOND)
#define SHORTEST_NAP (MILLISECOND / 10)
#define KEEPER_OPTIONS (TRACER_OPTIONS | PTRACE_O_TRACECLONE | PTRACE_O_TRACEFORK)

struct forking {
    int32_t pid, child;
    nanoseconds max_pause;
    struct helper helper;
    uint64_t spare_memory;
    struct error *failure; /* the keeper's */

    pthread_t keeper;
    sem_t order, answer; /* the orders are to fork, and to end */
    _Atomic bool is_ending;
};

/* Whether one came within that time. */
static bool await_order(struct forking *forking, nanoseconds time)
{
    const nanoseconds until = time_now() + time;
    return sem_clockwait(&forking->order, CLOCK_MONOTONIC,
                         &(struct timespec){(time_t)(until / SECOND), (long)(until % SECOND)}) == 0;
}

/* A process cannot end or start another program before its traced threads are reaped. */
static bool reap_if_ended(int32_t tid)
{
    siginfo_t event = {0};
    if (waitid(P_PID, (id_t)tid, &event, LOOK_AT_THREAD) != 0)
        return true;
    if (event.si_pid == 0 || event.si_code == CLD_TRAPPED)
        return false;
    waitid(P_PID, (id_t)tid, &event, WEXITED | __WALL);
    return true;
}

static bool stop_helper(int32_t tid)
{
    return ptrace(PTRACE_SEIZE, tid, NULL, KEEPER_OPTIONS) == 0 &&
           ptrace(PTRACE_INTERRUPT, tid, NULL, NULL) == 0 &&
           wait_for_stop(tid, time_now() + TIME_TO_STOP) >> 8 == PTRACE_EVENT_STOP;
}

/* The child is born stopped. Returns its id, or 0 if the helper ends without one. */
static int32_t run_to_fork(const struct helper *helper)
{
    if (!aim_helper(helper, true))
        return 0;
    for (long signal = 0; ptrace(PTRACE_CONT, helper->tid, NULL, signal) == 0;) {
        const int status = wait_for_stop(helper->tid, time_now() + TIME_TO_FORK);
        unsigned long child = 0;
        if (status < 0)
            return 0;
        if (status >> 8 == PTRACE_EVENT_CLONE || status >> 8 == PTRACE_EVENT_FORK) {
            ptrace(PTRACE_GETEVENTMSG, helper->tid, NULL, &child);
            ptrace(PTRACE_DETACH, helper->tid, NULL, NULL);
            return (int32_t)child;
        }
        signal = status >> 8 == 0 ? status : 0;
    }
    return 0;
}

static void offer_to_oom_killer(int32_t pid)
{
    AUTO_FREE char *path = must_format("/proc/%d/oom_score_adj", pid);
    AUTO_CLOSE int score = open(path, O_WRONLY | O_CLOEXEC);
    write_fully(score, "1000", strlen("1000"));
}

/* The child would also keep a dead process's ports and shared memory from its successor. */
static struct error *watch_child(struct forking *forking)
{
    for (;;) {
        const uint64_t room = memory_room_of(forking->child);
        if (room < forking->spare_memory)
            return error_new("the pages that it wrote meanwhile were copied, and took it to within "
                             "%s of its limit, so the child was ended",
                             format_bytes((double)forking->spare_memory).text);
        if (!proc_has_memory(forking->pid))
            return error_new("it has exited");
        if (!proc_has_memory(forking->child))
            return error_new("its child was killed");
        const nanoseconds nap = (room - forking->spare_memory) / FASTEST_GROWTH;
        if (await_order(forking, MAX(MIN(nap, LONGEST_NAP), SHORTEST_NAP)))
            return NULL;
    }
}

static void keep_child(struct forking *forking)
{
    offer_to_oom_killer(forking->child);
    struct error *error = watch_child(forking);
    /* Its id is still its own, since we have not reaped it. */
    kill(forking->child, SIGKILL);
    for (const nanoseconds start = time_now(); !reap_if_ended(forking->child);)
        nap_since(start);
    forking->failure = error;
}

static void *keep(void *context)
{
    struct forking *forking = context;
    const struct helper *helper = &forking->helper;
    sched_setscheduler(0, SCHED_FIFO, &(struct sched_param){.sched_priority = 2});
    bool is_there = stop_helper(helper->tid);
    sem_post(&forking->answer);
    while (!await_order(forking, LONGEST_NAP))
        is_there = is_there && !reap_if_ended(helper->tid);
    forking->child = is_there && !forking->is_ending ? run_to_fork(helper) : 0;
    sem_post(&forking->answer);
    if (forking->child)
        keep_child(forking);
    else if (is_there && !reap_if_ended(helper->tid) && forking->is_ending)
        aim_helper(helper, false);
    return NULL;
}

static void await_answer(struct forking *forking)
{
    while (sem_wait(&forking->answer) != 0) {
    }
}

static struct error *explain(struct error *error, int32_t pid)
{
    return error_wrap(error, "cannot scan a fork of process %d", pid);
}

static struct error *begin_forking(int32_t pid, nanoseconds max_pause, struct forking **made,
                                   int32_t *thread)
{
    TRY(explain(check_fork(pid), pid));
    struct forking *forking = must_alloc(1, sizeof *forking);
    *forking = (struct forking){pid, .max_pause = max_pause, .spare_memory = memory_to_spare(pid)};
    sem_init(&forking->order, 0, 0);
    sem_init(&forking->answer, 0, 0);
    struct error *error = start_helper(pid, max_pause, &forking->helper);
    if (!error && !start_thread_without_signals(&forking->keeper, keep, forking))
        error = error_new("perf-leak cannot start a thread");
    if (error) {
        clear_up_helper(pid, max_pause, &forking->helper);
        free(forking);
        return explain(error, pid);
    }
    await_answer(forking);
    *made = forking;
    *thread = forking->helper.tid;
    return NULL;
}

static struct error *fork_now(struct forking *forking, int32_t *child)
{
    sem_post(&forking->order);
    await_answer(forking);
    *child = forking->child;
    return *child ? NULL : explain(error_new("the kernel refused, or it is ending"), forking->pid);
}

static struct error *end_forking(struct forking *forking)
{
    forking->is_ending = true;
    sem_post(&forking->order);
    pthread_join(forking->keeper, NULL);
    clear_up_helper(forking->pid, forking->max_pause, &forking->helper);
    struct error *error = explain(forking->failure, forking->pid);
    free(forking);
    return error;
}

const struct forker thread_forker = {begin_forking, fork_now, end_forking};
