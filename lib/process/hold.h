/* Holds a process still. It uses ptrace rather than SIGSTOP, because the kernel lets a tracee go
 * when its tracer dies: even SIGKILL cannot leave the target stopped. Signals that arrive meanwhile
 * are delivered afterwards, and a process that was stopped before stays so. */
#pragma once

#include "base/error.h"
#include "base/units.h"

#include <signal.h>
#include <sys/ptrace.h>

/* For all our tracers. Without it, a stop at a system call becomes a fatal SIGTRAP if we die. */
#define TRACER_OPTIONS ((long)PTRACE_O_TRACESYSGOOD)

/* Runs `work` while every thread of the process is stopped, and returns its outcome. The work runs
 * on the tracer's thread, so it may read registers. If the process cannot be held within
 * `patience`, the work runs all the same; `obstacle` says why by then, and is otherwise NULL. */
struct error *while_holding(int32_t pid, nanoseconds patience, struct error *(*work)(void *context),
                            void *context, const char **obstacle) MUST_CHECK;

/* Ctrl-Z must not suspend us, and the target with us. while_holding sees to that for its own
 * caller; any other thread needs this, or must have been started under it. Returns the earlier
 * mask. */
sigset_t defer_suspension(void);
void restore_signal_mask(const sigset_t *mask);

/* A thread can be joined a moment before the kernel releases those that it traced. */
void wait_until_tracees_are_free(int32_t joined_tracer);
