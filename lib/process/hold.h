/* Holds a process still. It uses ptrace rather than SIGSTOP, because the kernel lets a tracee go
 * when its tracer dies: even SIGKILL cannot leave the target stopped. Signals that arrive meanwhile
 * are delivered afterwards, and a process that was stopped before stays so. */
#pragma once

#include "base/error.h"
#include "base/units.h"

/* Runs `work` while every thread of the process is stopped, and returns its outcome. The work runs
 * on the tracer's thread, so it may read registers. If the process cannot be held within
 * `patience`, the work runs all the same; `obstacle` says why by then, and is otherwise NULL. */
struct error *while_holding(int32_t pid, nanoseconds patience, struct error *(*work)(void *context),
                            void *context, const char **obstacle) MUST_CHECK;
