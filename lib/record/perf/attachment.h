/* Gets events onto every thread of one process.
 *
 * A thread born while events are being opened inherits some or none, and nothing says so. Holding
 * the target still prevents that but interrupts calls such as epoll_wait, so it is done only for a
 * target that was seen to start one. */
#pragma once

#include "record/perf/anchors.h"
#include "record/perf/event_set.h"

/* Set the first four members and leave the rest zero. */
struct attachment {
    int32_t pid;
    bool awaits_exec; /* it is a command that has not started, so its stack is yet to come */
    nanoseconds longest_pause; /* for which it may be held still */
    struct event_set events;   /* the caller deinitializes it */

    struct anchors anchors;
    size_t spare_descriptors;   /* what short snapshots may still take */
    nanoseconds pause;          /* how long the target was held still */
    const char *unheld_because; /* if it should have been held and was not */
};

struct error *attachment_open(struct attachment *attachment) MUST_CHECK;
/* For a process that `awaits_exec`, while it is stopped at that exec. */
struct error *attachment_note_exec(struct attachment *attachment) MUST_CHECK;
/* Frees the target of the probes. What the rings still hold can be read afterwards. */
void attachment_let_go(struct attachment *attachment);
