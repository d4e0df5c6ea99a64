/* Streams a process's gauges as columns, and gathers their series on the way. */
#pragma once

#include "watch/gauge_reader.h"
#include "watch/series.h"

#include <stdio.h>

struct watch_options {
    int32_t pid;
    nanoseconds interval;
    nanoseconds duration; /* 0: until the process ends, or `stop` says so */
    struct gauge_list columns;
    int stop; /* a descriptor that ends the watch by becoming readable, or -1 */
    FILE *out;
    const char *out_name; /* for messages */
};

struct watch {
    struct watch_options options;
    struct watched_process process;
    struct series series[GAUGE_COUNT];    /* of every readable gauge, shown or not */
    struct series private_memory;         /* rss less file, which anyone may read */
    struct census fewest_open, last_open; /* the second is empty if the last had the fewest */
    nanoseconds elapsed;                  /* at the last reading */
    nanoseconds next_full_reading;
    bool has_ended;
};

/* `watch` needs watch_deinit whatever the outcome. */
struct error *watch_run(struct watch *watch, const struct watch_options *options) MUST_CHECK;
void watch_deinit(struct watch *watch);
