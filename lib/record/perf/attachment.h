/* Gets events onto every thread of some processes.
 *
 * A thread born while events are being opened inherits some or none, and nothing says so. Holding
 * its process still prevents that but interrupts calls such as epoll_wait, so it is done only for
 * one that was seen to start a thread or a child. */
#pragma once

#include "process/proc.h"
#include "record/perf/anchors.h"
#include "record/perf/event_set.h"

/* Set the first four members and leave the rest zero. */
struct attachment {
    int32_t pid;      /* of the first process, which stands for all */
    bool awaits_exec; /* it is a command that has not started, so its stack is yet to come */
    nanoseconds longest_pause; /* for which each may be held still */
    struct event_set events;   /* the caller deinitializes it */

    struct anchors anchors;
    size_t spare_descriptors;   /* what short snapshots may still take */
    size_t most_events;         /* that one thread has, and hands on to each that it starts */
    nanoseconds pause;          /* the longest that a process was held still */
    const char *unheld_because; /* if one should have been held and was not */
};

/* Adds all of the processes or none. They must have inherited no events. Only their sideband is
 * connected, so that every child that inherits from them is heard of. */
struct error *attachment_add(struct attachment *attachment, const pid_array *pids) MUST_CHECK;
/* For a process that `awaits_exec`, while it is stopped at that exec. */
struct error *attachment_note_exec(struct attachment *attachment) MUST_CHECK;
/* Frees the target of the probes. What the rings still hold can be read afterwards. */
void attachment_let_go(struct attachment *attachment);
