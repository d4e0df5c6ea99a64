/* Keeps forked processes traced on kernels before 6.12, where one may silently stop firing probes.
 *
 * A probe fires in a process only while some perf event names one of its tasks as the target. To
 * switch quickly between a parent and its child, the scheduler swaps their inherited events,
 * targets and all. Whichever then exits takes the other's name with it:
 *
 *     fork:  P holds "P", C holds "C"    switch:  P holds "C", C holds "P"    C exits:  no "P"
 *
 * Newer kernels can be told not to swap (see event_set.c). On older ones each process gets anchors:
 * one more event for each probe, which names one of its threads. It is disabled, so it makes no
 * samples, and not inherited, so it is never swapped. When that thread exits, another takes over.
 */
#pragma once

#include "record/perf/channel.h"
#include "trace/perf/sample.h"

struct anchor {
    int32_t pid, tid;
    int descriptor;
};

/* All zeros does nothing. */
struct anchors {
    const channel_array *channels; /* from the start to the stop */
    ARRAY(struct anchor) list;
    bool ran_out_of_descriptors;
};

void anchors_start(struct anchors *anchors, const channel_array *channels, int32_t pid);
/* Call it for each PERF_RECORD_FORK and PERF_RECORD_EXIT, promptly. */
void anchors_follow_task(struct anchors *anchors, uint32_t type, const struct perf_task *task);
void anchors_stop(struct anchors *anchors);
