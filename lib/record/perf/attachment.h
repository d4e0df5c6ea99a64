/* The perf events that tie the probes to one process: one for each thread, CPU and tracepoint.
 * Threads and children born later inherit them. None is ever system-wide. */
#pragma once

#include "base/intern.h"
#include "record/perf/anchors.h"
#include "trace/perf/sample.h"

/* The event that reports mappings, names, forks and exits. */
#define SIDEBAND NO_ID

struct attached_event {
    int descriptor;
    uint32_t tracepoint; /* its index, or SIDEBAND */
    const struct ring *ring;
    bool is_connected;
};

/* Set the first five members and leave the rest zero. */
struct attachment {
    int32_t pid;
    const struct tracepoints *tracepoints;
    const struct rings *rings;
    bool awaits_exec; /* it is a command that has not started, so its stack is yet to come */
    nanoseconds longest_pause; /* for which it may be held still */

    ARRAY(struct attached_event) events;
    struct number_set ids;    /* what the kernel calls each of `events` */
    size_t spare_descriptors; /* what short snapshots may still take */
    size_t ended;             /* so many of `events` are known to have no task left */
    bool lacks_loss_counts, lacks_inherited_reads; /* the kernel is too old */
    struct anchors anchors;
    bool ran_out_of_descriptors;
    bool has_let_go;
    nanoseconds pause;          /* how long the target was held still */
    const char *unheld_because; /* if it should have been held and was not */
};

/* Nothing reaches the rings until attachment_connect. */
struct error *attachment_open(struct attachment *attachment) MUST_CHECK;
struct error *attachment_connect(struct attachment *attachment, enum lane lane) MUST_CHECK;
/* For a process that `awaits_exec`, while it is stopped at that exec. */
struct error *attachment_note_exec(struct attachment *attachment) MUST_CHECK;
/* Call it for each PERF_RECORD_FORK and PERF_RECORD_EXIT, promptly. */
void attachment_follow_task(struct attachment *attachment, uint32_t type,
                            const struct perf_task *task);
void attachment_disable(const struct attachment *attachment);
/* Frees the target of the probes. What the rings still hold can be read until attachment_close. */
void attachment_let_go(struct attachment *attachment);
void attachment_close(struct attachment *attachment);

/* Whether any traced task, or any descendant of one, is still running. */
bool attachment_is_alive(struct attachment *attachment);

/* The kernel's count of the records that it dropped. False if it keeps none. */
bool attachment_count_losses(const struct attachment *attachment, uint64_t lost[LANE_COUNT]);
