#include "process/hold/hold.h"

#include "base/intern.h"
#include "base/io/file.h"
#include "base/io/parallel.h"
#include "process/hold/trap.h"
#include "process/proc.h"

#include <errno.h>
#include <pthread.h>
#include <unistd.h>

#define REAPING_PERIOD (20 * MILLISECOND)
/* How long a thread that cannot be trapped is given to fall asleep. */
#define TIME_TO_SLEEP (100 * MILLISECOND)

struct tracer {
    struct hold hold; /* first, for hold_has_lasted */
    struct hold_request request;
    struct stopping stopping;
    struct error *outcome;
    pid_t id;
    pthread_mutex_t lock;   /* over changes to `tids`, which only the tracer makes */
    struct number_set tids; /* of the hold's threads, in their order */
    _Atomic bool is_stopping;
};

static void add_new_threads(struct tracer *tracer)
{
    AUTO_FREE pid_array tids = proc_threads(tracer->request.pid);
    pthread_mutex_lock(&tracer->lock);
    ARRAY_FOR_EACH(tid, &tids) {
        uint32_t index = number_set_intern(&tracer->tids, (uint64_t)*tid);
        if (index == tracer->hold.threads.count)
            ARRAY_PUSH(&tracer->hold.threads, thread_to_stop(*tid))->state =
                *tid == tracer->request.spared ? THREAD_ABSENT : THREAD_UNSEEN;
    }
    pthread_mutex_unlock(&tracer->lock);
}

/* A listing breaks off at a thread that ends just then, so only the kernel's count is proof. */
static bool knows_all_threads(const struct tracer *tracer)
{
    const uint64_t counted = proc_status_number(tracer->request.pid, "Threads");
    uint64_t known = number_set_find(&tracer->tids, (uint64_t)tracer->request.pid) == NO_ID;
    ARRAY_FOR_EACH(thread, &tracer->hold.threads) {
        AUTO_FREE char *folder = must_format("/proc/%d/task/%d", tracer->request.pid, thread->tid);
        known += thread->state == THREAD_STOPPED || access(folder, F_OK) == 0;
    }
    return counted <= known;
}

size_t hold_count(const struct hold *hold, enum rest state)
{
    size_t count = 0;
    ARRAY_FOR_EACH(thread, &hold->threads)
        count += thread->state == state;
    return count;
}

/* The leader comes last. While it is stopped, the signals for the process go to other threads, so
 * it is spared where they would cut a call short. */
static void take_step(struct tracer *tracer)
{
    struct held_thread *leader = NULL;
    ARRAY_FOR_EACH(thread, &tracer->hold.threads) {
        if (thread->tid == tracer->request.pid)
            leader = thread;
        else if (!tracer->stopping.obstacle)
            bring_to_rest(&tracer->stopping, thread);
        tracer->stopping.spares_leader |=
            tracer->request.may_leave_any && is_asleep(thread) && thread->kind == CALL_OTHER;
    }
    if (leader && !tracer->stopping.obstacle)
        bring_to_rest(&tracer->stopping, leader);
}

static bool is_worth_waiting(const struct tracer *tracer, nanoseconds waited)
{
    ARRAY_FOR_EACH(thread, &tracer->hold.threads)
        if (thread->state < THREAD_WATCHED &&
            (thread->state != THREAD_RUNNING || thread->clock_trap >= 0 || waited < TIME_TO_SLEEP))
            return true;
    return !knows_all_threads(tracer);
}

/* Returns whether a thread may yet stop. Until one does, nothing is paused. */
static bool get_a_thread(struct tracer *tracer)
{
    bool may_wake = false;
    ARRAY_FOR_EACH(thread, &tracer->hold.threads) {
        if (is_asleep(thread) &&
            (thread->kind == CALL_ENDLESS_WAIT || thread->kind == CALL_SANDBOXED)) {
            interrupt_sleeper(&tracer->stopping, thread);
            return true;
        }
        may_wake |= is_asleep(thread) && thread->kind == CALL_TIMED_WAIT;
    }
    tracer->hold.since = time_now();
    return may_wake;
}

/* The end of a child would wake them, and that may come too late to be hidden. Returns whether it
 * has interrupted any. */
static bool stop_endless_waits(struct tracer *tracer)
{
    bool has_any = false;
    ARRAY_FOR_EACH(thread, &tracer->hold.threads)
        has_any |= is_asleep(thread) && thread->kind == CALL_ENDLESS_WAIT;
    if (!has_any || hold_count(&tracer->hold, THREAD_WATCHED) == tracer->hold.threads.count)
        return false;
    AUTO_FREE pid_array children = proc_children(tracer->request.pid);
    ARRAY_FOR_EACH(thread, &tracer->hold.threads)
        if (children.count > 0 && is_asleep(thread) && thread->kind == CALL_ENDLESS_WAIT)
            interrupt_sleeper(&tracer->stopping, thread);
    return children.count > 0;
}

static bool lacks_a_thread(const struct tracer *tracer)
{
    return tracer->request.needs_thread && hold_count(&tracer->hold, THREAD_STOPPED) == 0;
}

static void stop_threads(struct tracer *tracer, nanoseconds deadline)
{
    struct hold *hold = &tracer->hold;
    const nanoseconds start = time_now();
    tracer->is_stopping = true;
    for (;; nap_since(start)) {
        if (!knows_all_threads(tracer))
            add_new_threads(tracer);
        take_step(tracer);
        if (tracer->stopping.obstacle || time_now() >= deadline ||
            !(is_worth_waiting(tracer, time_now() - start) || stop_endless_waits(tracer) ||
              (lacks_a_thread(tracer) && get_a_thread(tracer))))
            break;
    }
    tracer->is_stopping = false;
    hold->obstacle = tracer->stopping.obstacle;
    hold->unheld_because = hold->obstacle;
    ARRAY_FOR_EACH(thread, &hold->threads)
        if (thread->state < THREAD_WATCHED && !hold->unheld_because)
            hold->unheld_because =
                thread->state == THREAD_RUNNING && thread->clock_trap < 0
                    ? "a busy thread cannot be stopped safely without perf events, or while it "
                      "blocks all signals"
                    : "one of its threads did not stop in the time that --max-pause allows";
    if (!hold->unheld_because && !knows_all_threads(tracer))
        hold->unheld_because = "it starts threads faster than they can be stopped";
}

bool hold_has_lasted(struct hold *hold, nanoseconds deadline)
{
    struct tracer *tracer = (struct tracer *)hold;
    tracer->stopping.has_changed = hold->unheld_because != NULL;
    stop_threads(tracer, deadline);
    return !tracer->stopping.has_changed && !hold->unheld_because;
}

/* The tracer is a thread of its own, since its end releases even those that never stopped. */
static void *hold_and_work(void *context)
{
    struct tracer *tracer = context;
    tracer->id = gettid();
    AUTO_CLOSE int preparation = prepare_for_traps();
    add_new_threads(tracer);
    tracer->hold.since = time_now();
    ARRAY_FOR_EACH(thread, &tracer->hold.threads)
        guard_if_waiting(&tracer->stopping, thread);
    if (hold_count(&tracer->hold, THREAD_UNSEEN) + (tracer->request.spared != 0) ==
        tracer->hold.threads.count)
        tracer->hold.since = time_now();
    stop_threads(tracer, saturating_add(tracer->hold.since, tracer->request.timeout));
    tracer->outcome = tracer->request.work(&tracer->hold, tracer->request.context);
    ARRAY_FOR_EACH(thread, &tracer->hold.threads)
        release_thread(&tracer->stopping, thread);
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
static void reap_for_tracer(struct tracer *tracer)
{
    pthread_mutex_lock(&tracer->lock);
    if (tracer->is_stopping)
        ARRAY_FOR_EACH(tid, &tracer->tids.numbers)
            if (*tid != (uint64_t)tracer->request.pid && *tid != (uint64_t)tracer->request.spared)
                reap_if_ended((int32_t)*tid);
    pthread_mutex_unlock(&tracer->lock);
}

void wait_until_tracees_are_free(int32_t joined_tracer)
{
    for (int tries = 0; tries < 1000 && tgkill(getpid(), joined_tracer, 0) == 0; tries++)
        usleep(50);
}

static void wait_for_tracer(struct tracer *tracer, pthread_t thread)
{
    while (!join_within(thread, REAPING_PERIOD))
        reap_for_tracer(tracer);
    wait_until_tracees_are_free(tracer->id);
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

struct error *while_holding(const struct hold_request *request)
{
    CLEANUP(restore_signal_mask) sigset_t before = defer_suspension();
    struct tracer tracer = {.request = *request,
                            .stopping = {request->pid, .guards_all = request->guards_all},
                            .lock = PTHREAD_MUTEX_INITIALIZER,
                            .is_stopping = true};
    allow_many_descriptors();
    /* Two of our threads that wanted the same process would take each other for debuggers. */
    static pthread_mutex_t one_at_a_time = PTHREAD_MUTEX_INITIALIZER;
    pthread_mutex_lock(&one_at_a_time);
    pthread_t thread;
    errno = pthread_create(&thread, NULL, hold_and_work, &tracer);
    if (errno == 0)
        wait_for_tracer(&tracer, thread);
    else
        tracer.outcome = error_from_errno("cannot start a thread");
    pthread_mutex_unlock(&one_at_a_time);
    number_set_deinit(&tracer.tids);
    ARRAY_FREE(&tracer.hold.threads);
    return tracer.outcome;
}
