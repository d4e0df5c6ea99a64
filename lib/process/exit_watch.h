/* Stops a launched command as it ends, while its memory and all its threads are still there.
 *
 * That takes ptrace on each of its threads for as long as it runs, so no debugger can attach.
 * Signals and job control pass through, children are left alone, and if we die the kernel lets it
 * go. */
#pragma once

#include "process/child.h"

#include <pthread.h>
#include <semaphore.h>
#include <signal.h>

/* Set the first two members and leave the rest zero. */
struct exit_watch {
    /* Runs at most once, on the tracer's thread, with every thread of the command stopped. It does
     * not run after SIGKILL, when the kernel may be taking the memory away already. */
    void (*at_exit)(void *context);
    void *context;

    struct child *child;
    struct error *(*at_exec)(void *context);
    void *exec_context;
    struct error *outcome;
    siginfo_t stop; /* not on the tracer's stack, which ASan cannot clean up after a cancel */
    sem_t has_released;
    pthread_t tracer;
    pid_t tracer_id; /* 0 unless the thread has to be joined */
};

/* In place of child_release. Where ptrace is forbidden, the command runs unwatched. */
struct error *exit_watch_release(struct exit_watch *watch, struct child *child,
                                 struct error *(*at_exec)(void *context), void *context) MUST_CHECK;

/* Lets the command go, after waiting for an `at_exit` that has begun. It may be called twice. */
void exit_watch_end(struct exit_watch *watch);
