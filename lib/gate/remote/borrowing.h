/* The ptrace steps by which a held thread is taken through an errand and given back. Each returns
 * false if the thread has gone, or does not stop again in time; it then finishes alone. */
#pragma once

#include "gate/remote/held.h"

/* As it was. */
struct borrowed {
    int32_t tid;
    struct thread_registers registers;
    uint64_t mask;
};

struct error *choose_thread(const struct held *held, struct borrowed *thread) MUST_CHECK;

/* Sets it to go on at `code`, and blocks its signals. */
bool borrowed_send(const struct borrowed *thread, uint64_t code);
bool borrowed_jump(const struct borrowed *thread, uint64_t code);
/* Runs it up to the end of its next system call. */
bool borrowed_make_call(const struct borrowed *thread, int64_t *result);
/* Call it at the end of the call that puts its mask back. */
bool borrowed_give_back(const struct borrowed *thread);

/* Runs a traced thread to its next entry to or exit from a system call, and passes signals on. */
bool run_to_system_call(int32_t tid, nanoseconds deadline);
/* From there to the kind of stop that a hold makes, before it runs any more code of its own. */
bool run_to_plain_stop(int32_t tid, nanoseconds deadline);
