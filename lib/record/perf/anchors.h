/* Keeps forked processes traced on kernels before 6.12.
 *
 * A probe fires in a process only while some event names one of its tasks as the target. But when
 * the scheduler switches between relatives it swaps their inherited events, targets and all, and
 * when one of the two exits it takes the other's name with it: the survivor silently goes untraced.
 * Newer kernels can be told not to swap (see attachment.c). On older ones each process gets
 * anchors: disabled events that name one of its threads, and that are never inherited or swapped.
 */
#pragma once

#include "record/perf/tracepoint.h"

struct anchored_process;

/* Set the first member and leave the rest zero. */
struct anchors {
    const struct tracepoints *tracepoints;
    ARRAY(struct anchored_process) processes;
};

void anchors_add(struct anchors *anchors, int32_t pid);
/* If that thread held its process's anchors, another takes them over. */
void anchors_note_exit(struct anchors *anchors, int32_t tid);
void anchors_deinit(struct anchors *anchors);
