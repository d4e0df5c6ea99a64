/* Stops a traced thread at a moment when it is in no system call.
 *
 * A trap is a perf event that counts only in user mode, and sends the thread a signal at its first
 * count. The tracer takes that signal away. It is one that the process would not notice, so nothing
 * happens if the tracer has died. A trap is a descriptor, or -1 where perf events are forbidden. */
#pragma once

#include <signal.h>
#include <stdbool.h>
#include <stdint.h>

/* These go by the text of the thread's status file, and give 0 if there is no such signal. */
int choose_trap_signal(const char *status);
int choose_unblockable_signal(const char *status);

/* Fires soon after the thread next runs its own code, but may miss a short stretch. */
int trap_when_running(int32_t tid, int signal);
/* Fires before the instruction at that address. Not every machine has such breakpoints. */
int trap_at(int32_t tid, int signal, uint64_t address);

bool trap_has_fired(int trap);
bool is_sent_by_trap(const siginfo_t *signal);

/* The first event on a machine takes milliseconds to open. Close this one after the last trap. */
int prepare_for_traps(void);
