/* A thread of ours in the target, which forks it. Neither the thread nor its child needs us:
 *
 *     the thread   sleeps for a moment and ends, unless we send it to fork. It then reaps the child
 *     the child    ends at once. It lasts only as long as we keep it stopped
 *
 * The kernel reaps a thread by itself. The child sends no signal as it ends, so a wait passes it
 * over. Both block all signals and use no stack. */
#pragma once

#include "gate/remote/held.h"

struct helper {
    int32_t tid;
    uint64_t code;
    /* The kernel reaps the child too, as since Linux 7.1. Not even a wait for all kinds of children
     * can get it then. */
    bool reaps_itself;
};

/* Holds the process for a moment. Fails if a seccomp filter would object to any call of the two. */
struct error *start_helper(int32_t pid, nanoseconds max_pause, struct helper *helper) MUST_CHECK;
/* For a helper that the calling thread has stopped: sets it to fork when it goes on, or to end. */
bool aim_helper(const struct helper *helper, bool forks);
/* Waits for it to end, and erases its code. */
void clear_up_helper(int32_t pid, nanoseconds max_pause, const struct helper *helper);
