/* Reads a process's gauges from /proc. The process is held by its folder, so another one that
 * gets its id is never mistaken for it. */
#pragma once

#include "watch/census.h"
#include "watch/gauges.h"

struct watched_process {
    int32_t pid;
    int folder;
    char name[64];
};

struct gauge_reading {
    unsigned sources; /* those that could be read; 0 once the process has ended */
    uint64_t values[GAUGE_COUNT];
    struct census open; /* with SOURCE_DESCRIPTORS */
};

/* Leaves it empty. */
void gauge_reading_deinit(struct gauge_reading *reading);

/* The part of `rss` that is not `file`, which anyone may read. */
static inline uint64_t private_bytes(const struct gauge_reading *reading)
{
    return reading->values[GAUGE_RSS] -
           MIN(reading->values[GAUGE_FILE], reading->values[GAUGE_RSS]);
}

/* One that is gone by now reads as ended. */
void watched_process_open(struct watched_process *process, int32_t pid);
void watched_process_close(struct watched_process *process);

/* Leaves out a source that this user may not read. Never gives part of a dying process.
 * `reading` must be empty. */
struct error *watched_process_read(const struct watched_process *process, unsigned sources,
                                   struct gauge_reading *reading) MUST_CHECK;
