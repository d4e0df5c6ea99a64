/* The system call in which a thread is asleep, and what a stop would do to it. The kernel starts
 * many calls again unseen, but fails others with EINTR, and ends a transfer with what it has. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct blocked_call {
    int64_t number; /* -1 for a thread that is in none, as at a page fault */
    uint64_t arguments[6];
    uint64_t stack_pointer, return_address;
};

/* Returns 0, EBUSY if the thread is running, or another errno. */
int read_blocked_call(int32_t tid, struct blocked_call *call);

enum call_kind {
    CALL_RESUMES,      /* a stop leaves no mark */
    CALL_SANDBOXED,    /* likewise, unless its seccomp filter forbids restart_syscall */
    CALL_ENDLESS_WAIT, /* it would fail, but hide_interruption starts it again */
    CALL_TIMED_WAIT,   /* it would fail, or begin its timeout again */
    CALL_OTHER,        /* it may be cut short */
    CALL_REMAPS,       /* the process's mappings are changing under it */
};

enum call_kind classify_call(int32_t pid, int32_t tid, const struct blocked_call *call);

/* For a stopped thread, on x86-64: a wait that the stop has failed fails only if a handler runs.
 * `just_left` is the call from which it has just returned, or -1 if it is still inside. */
void hide_interruption(int32_t tid, int64_t just_left);
