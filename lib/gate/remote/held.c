#include "gate/remote/held.h"

#include "base/io/file.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <linux/kcmp.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#define RETRY_TIME (2 * SECOND)
#define RETRY_PAUSE (5 * MILLISECOND)

int wait_for_stop(int32_t tid, nanoseconds deadline)
{
    for (const nanoseconds start = time_now();; nap_since(start)) {
        siginfo_t stop = {0};
        if (waitid(P_PID, (id_t)tid, &stop, WSTOPPED | WEXITED | WNOWAIT | WNOHANG | __WALL) != 0)
            return -1;
        if (stop.si_pid != 0)
            return stop.si_code == CLD_TRAPPED ? stop.si_status : -1;
        if (time_now() > deadline)
            return -1;
    }
}

bool held_read(const struct held *held, uint64_t address, void *into, size_t size)
{
    return pread(held->memory, into, size, (off_t)address) == (ssize_t)size;
}

struct error *held_write(const struct held *held, uint64_t address, const void *bytes, size_t size)
{
    errno = ESRCH;
    return pwrite(held->memory, bytes, size, (off_t)address) == (ssize_t)size
               ? NULL
               : error_from_errno("its memory at 0x%" PRIx64 " cannot be written", address);
}

struct error *held_reread_maps(struct held *held)
{
    proc_maps_deinit(&held->maps);
    return proc_read_maps(held->tid, &held->maps);
}

struct error *for_now(struct error *error)
{
    error->code = EAGAIN;
    return error;
}

struct error *held_check(const struct held *held)
{
    return held->hold && hold_count(held->hold, THREAD_WATCHED) > 0 &&
                   !hold_has_lasted(held->hold, time_now())
               ? for_now(error_new("one of its threads keeps waking, and cannot be stopped safely"))
               : NULL;
}

static struct error *add_thread(struct held *held, const struct held_thread *thread)
{
    struct resting_thread *own =
        ARRAY_PUSH(&held->threads, (struct resting_thread){thread->tid,
                                                           {.ip = thread->call.return_address,
                                                            .sp = thread->call.stack_pointer},
                                                           is_asleep(thread),
                                                           thread->is_occupied});
    return own->is_asleep || get_registers(own->tid, &own->registers)
               ? NULL
               : for_now(error_from_errno("the registers of thread %d cannot be read", own->tid));
}

static struct error *list_threads(struct held *held)
{
    if (!held->hold)
        return add_thread(held, &(struct held_thread){held->pid, .state = THREAD_STOPPED});
    ARRAY_FOR_EACH(thread, &held->hold->threads)
        TRY(thread->state != THREAD_ABSENT ? add_thread(held, thread) : NULL);
    return held->threads.count > 0 ? NULL : for_now(error_new("it has no threads"));
}

/* As between vfork and exec. Its threads would not be held. */
static bool shares_memory(const struct held *held)
{
    AUTO_FREE pid_array relatives = proc_children(held->pid);
    ARRAY_PUSH(&relatives, proc_read_stat(held->pid).parent);
    ARRAY_FOR_EACH(other, &relatives)
        if (*other > 0 &&
            syscall(SYS_kcmp, held->tid, proc_live_thread(*other), KCMP_VM, 0, 0) == 0)
            return true;
    return false;
}

static struct error *open_held(struct held *held)
{
    AUTO_FREE char *path = must_format("/proc/%d/mem", held->tid);
    held->memory = open(path, O_RDWR | O_CLOEXEC);
    if (held->memory < 0)
        return error_from_errno("cannot open %s", path);
    TRY(list_threads(held));
    TRY(held_reread_maps(held));
    return shares_memory(held) ? for_now(error_new("it shares its memory with another process"))
                               : NULL;
}

static struct error *work_on(int32_t pid, struct hold *hold, held_work *work, void *context)
{
    struct held held = {pid, proc_live_thread(pid), hold ? hold->since : time_now(), hold,
                        .memory = -1};
    struct error *error = open_held(&held) ?: work(&held, context);
    close_pointee(&held.memory);
    proc_maps_deinit(&held.maps);
    ARRAY_FREE(&held.threads);
    return error;
}

struct error *change_stopped_process(int32_t pid, held_work *work, void *context)
{
    return work_on(pid, NULL, work, context);
}

struct attempt {
    int32_t pid;
    held_work *work;
    void *context;
    nanoseconds held_since;
};

static struct error *change_if_held(struct hold *hold, void *context)
{
    struct attempt *attempt = context;
    attempt->held_since = hold->since;
    /* Another perf-leak may be holding it for a moment. */
    return hold->unheld_because
               ? for_now(error_new("it cannot be held still: %s", hold->unheld_because))
               : work_on(attempt->pid, hold, attempt->work, attempt->context);
}

struct error *change_process(int32_t pid, nanoseconds timeout, enum way_of_change way,
                             held_work *work, void *context)
{
    for (nanoseconds deadline = time_now() + RETRY_TIME;;) {
        struct attempt attempt = {pid, work, context, time_now()};
        struct error *error = while_holding(
            &(struct hold_request){pid, timeout, change_if_held, &attempt, .guards_all = true,
                                   .needs_thread = way == CHANGE_BY_ERRAND});
        if (error && !proc_has_memory(pid)) {
            error_free(error);
            error = error_new("it has exited");
            error->code = ESRCH;
        }
        /* It runs for far longer than it is held. */
        nanoseconds pause = RETRY_PAUSE + 4 * (time_now() - attempt.held_since);
        if (!error || error->code != EAGAIN || time_now() + pause > deadline)
            return error;
        error_free(error);
        usleep((useconds_t)(pause / 1000));
    }
}
