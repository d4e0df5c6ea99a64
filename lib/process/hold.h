#pragma once

#include "base/error.h"

/* Runs `work` while every thread of the process is stopped, and returns its outcome. If the process
 * cannot be held, it runs the work all the same; `obstacle` says why, and is otherwise NULL.
 *
 * It holds with ptrace rather than SIGSTOP, because the kernel lets a tracee go when its tracer
 * dies: even SIGKILL cannot leave the target stopped. */
struct error *while_holding(int32_t pid, struct error *(*work)(void *context), void *context,
                            const char **obstacle) MUST_CHECK;
