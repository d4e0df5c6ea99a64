/* What a stop does to a thread that is asleep in a system call, on x86-64. The kernel starts most
 * calls again unseen, but fails a few with EINTR, and ends a transfer with what it has so far. */
#pragma once

#include <stdint.h>

/* For a thread that we have just stopped: such a call fails only if a signal's handler runs. */
void hide_interruption(int32_t tid);

/* A thread of a running process that a stop could leave with a short read or write; or 0. */
int32_t find_thread_in_transfer(int32_t pid);
