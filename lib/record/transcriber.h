/* Turns what is in the kernel's rings into the records of the file. Each stack snapshot is unwound
 * where it lies and becomes a plain call chain, so no stack memory is ever copied or written. */
#pragma once

#include "record/cost.h"
#include "record/live_unwinder.h"
#include "record/newcomers.h"
#include "record/output/perf_writer.h"
#include "record/perf/attachment.h"
#include "record/python/frames.h"
#include "record/thread_table.h"

struct exec {
    int32_t pid;
    nanoseconds time;
};

typedef ARRAY(struct exec) exec_array;

struct transcriber {
    struct attachment *attachment;
    struct perf_writer writer;

    /* Samples outside these times are dropped, so all events begin and end at one instant. */
    nanoseconds start, stop;
    uint64_t hits;   /* of probes, written */
    uint64_t births; /* of threads and processes */
    struct hit_gauge gauge;
    uint64_t lost[LANE_COUNT];
    uint64_t dropped[LANE_COUNT]; /* those of `lost` that the kernel delivered */
    bool saw_leader_exit;         /* of the target */
    struct thread_table threads;
    struct number_set processes; /* those attached to or with samples, that may still live */
    struct newcomers *newcomers; /* is told of each birth, unless it is NULL */
    exec_array *execs;           /* likewise, of each exec */
    struct live_unwinder unwinder;
    struct python_frames python;
};

/* It must not be moved afterwards. */
void transcriber_init(struct transcriber *transcriber, struct attachment *attachment,
                      const struct tracepoints *tracepoints, struct warnings *warnings);
void transcriber_deinit(struct transcriber *transcriber);

/* Writes the threads and mappings that a process had before we attached. */
void transcribe_existing(struct transcriber *transcriber, int32_t pid);
void transcribe(struct transcriber *transcriber, const struct ring *ring,
                const struct perf_event_header *record);
void transcribe_loss(struct transcriber *transcriber, enum lane lane, nanoseconds time,
                     uint64_t count);
