/* Composes perf.data in pipe form, which perf also reads from a file. That form needs no seeking
 * and has its event names first, so it can be streamed, and is whole wherever it stops. */
#pragma once

#include "process/proc.h"
#include "record/output/tracepoint.h"
#include "trace/perf/sample.h"
#include "unwind/unwinder.h"

/* Who did it, and when. */
struct stamp {
    int32_t pid, tid;
    nanoseconds time;
    uint32_t cpu;
};

struct perf_writer {
    const struct tracepoints *tracepoints;
    byte_array bytes; /* whole records, for the caller to take */
    uint64_t samples; /* composed so far, our own among them */
};

void perf_write_header(struct perf_writer *writer);

/* `stack` is NULL unless the tracepoint has one. */
void perf_write_sample(struct perf_writer *writer, const struct tracepoint *tracepoint,
                       const struct perf_sample *sample, const struct walk *stack);

/* Events of our own making, each with one number. They follow the probes' events, and perf shows
 * them like any other. */
enum own_event {
    OWN_RSS,    /* in bytes */
    OWN_GAP,    /* an enum gap */
    OWN_ENDING, /* see base/io/ending.h */
    OWN_EXTENT, /* in bytes; the rest are a struct sampling */
    OWN_INTERVAL,
    OWN_SMALLEST,
    OWN_LARGEST,
    OWN_EVENT_COUNT
};

void perf_write_own(struct perf_writer *writer, enum own_event event, int32_t pid, nanoseconds time,
                    uint64_t value);
void perf_write_mapping(struct perf_writer *writer, struct stamp stamp,
                        const struct proc_mapping *mapping, const struct build_id *id);
void perf_write_comm(struct perf_writer *writer, struct stamp stamp, const char *name,
                     bool is_exec);
/* `type` is PERF_RECORD_FORK or PERF_RECORD_EXIT. */
void perf_write_task(struct perf_writer *writer, struct stamp stamp, uint32_t type,
                     const struct perf_task *task);
/* The loss is put down to the first tracepoint of the lane, which says whether frees were in it. */
void perf_write_loss(struct perf_writer *writer, struct stamp stamp, enum lane lane,
                     uint64_t count);
void perf_write_round(struct perf_writer *writer);
/* Encoded scans, in as many records as they need. */
void perf_write_scans(struct perf_writer *writer, const byte_array *scans);
