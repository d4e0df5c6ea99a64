/* Composes perf.data in pipe form, which perf also reads from a file. That form needs no seeking
 * and has its event names first, so it can be streamed, and is whole wherever it stops. */
#pragma once

#include "record/perf/tracepoint.h"
#include "trace/perf/sample.h"

/* Who did it, and when. */
struct stamp {
    int32_t pid, tid;
    nanoseconds time;
    uint32_t cpu;
};

struct perf_writer {
    const struct tracepoints *tracepoints;
    byte_array bytes; /* whole records, for the caller to take */
};

void perf_write_header(struct perf_writer *writer);

struct written_sample {
    uint32_t tracepoint;
    struct stamp stamp;
    uint64_t address;
    struct cursor chain; /* user addresses; used only if the tracepoint has a stack */
    struct cursor raw;
    uint8_t stack_end;
};

void perf_write_sample(struct perf_writer *writer, const struct written_sample *sample);
/* These three are samples of events of our own making, which perf shows like any other. */
void perf_write_rss(struct perf_writer *writer, struct stamp stamp, uint64_t rss);
void perf_write_gap(struct perf_writer *writer, struct stamp stamp, enum gap gap);
void perf_write_ending(struct perf_writer *writer, struct stamp stamp, uint32_t status);
void perf_write_mapping(struct perf_writer *writer, struct stamp stamp,
                        const struct perf_mapping *mapping);
void perf_write_comm(struct perf_writer *writer, struct stamp stamp, const char *name,
                     bool is_exec);
/* `type` is PERF_RECORD_FORK or PERF_RECORD_EXIT. */
void perf_write_task(struct perf_writer *writer, struct stamp stamp, uint32_t type,
                     const struct perf_task *task);
/* The loss is put down to the first tracepoint of the lane, which says whether frees were in it. */
void perf_write_loss(struct perf_writer *writer, struct stamp stamp, enum lane lane,
                     uint64_t count);
void perf_write_round(struct perf_writer *writer);
