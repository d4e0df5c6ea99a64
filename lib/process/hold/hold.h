/* Holds a process still, and leaves each of its calls to return what it would have; stopping.h says
 * how. It uses ptrace rather than SIGSTOP, because the kernel lets a tracee go when its tracer
 * dies: even SIGKILL cannot leave the target stopped. Signals that arrive meanwhile are delivered
 * afterwards, and a process that was stopped before stays so. */
#pragma once

#include "base/error.h"
#include "base/units.h"
#include "process/hold/registers.h"
#include "process/hold/stopping.h"

struct hold {
    ARRAY(struct held_thread) threads;
    nanoseconds since;
    const char *unheld_because; /* why some thread may be running; or NULL */
    const char *obstacle;       /* the same, if the cause is that we may not trace it */
};

struct hold_request {
    int32_t pid;
    nanoseconds timeout; /* for the threads to come to rest */
    /* It runs on the tracer's thread, whether or not they did. */
    struct error *(*work)(struct hold *hold, void *context);
    void *context;
    bool guards_all;    /* the work cannot be done again if a thread wakes */
    bool needs_thread;  /* at least one must be stopped, and not merely asleep */
    bool may_leave_any; /* the work can read a sleeping thread's registers */
    int32_t spared;     /* a thread that runs none of the process's code; or 0 */
};

/* Returns the work's outcome. */
struct error *while_holding(const struct hold_request *request) MUST_CHECK;

/* For the work: whether no thread has run since it began, or since the last such call. Any that has
 * is brought to rest again by the deadline, and guarded from then on. */
bool hold_has_lasted(struct hold *hold, nanoseconds deadline);
size_t hold_count(const struct hold *hold, enum rest state);

/* Ctrl-Z must not suspend us, and the target with us. while_holding sees to that for its own
 * caller; any other thread needs this, or must have been started under it. Returns the earlier
 * mask. */
sigset_t defer_suspension(void);
void restore_signal_mask(const sigset_t *mask);

/* A thread can be joined a moment before the kernel releases those that it traced. */
void wait_until_tracees_are_free(int32_t joined_tracer);
