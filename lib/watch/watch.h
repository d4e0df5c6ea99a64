/* Streams a service's gauges as columns, and gathers their series on the way. */
#pragma once

#include "watch/members.h"
#include "watch/series.h"

#include <stdio.h>

struct watch_options {
    const struct service *service; /* which is open */
    nanoseconds interval;
    nanoseconds duration; /* 0: until every process has ended, or `stop` says so */
    struct gauge_list columns;
    int stop; /* a descriptor that ends the watch by becoming readable, or -1 */
    FILE *out;
    const char *out_name; /* for messages */
};

struct watch {
    struct watch_options options;
    struct members members;
    struct series series[GAUGE_COUNT];    /* of every readable gauge, shown or not */
    struct series private_memory;         /* rss less file, which anyone may read */
    struct census fewest_open, last_open; /* the second is empty if the last had the fewest */
    nanoseconds elapsed;                  /* at the last reading */
    nanoseconds next_full_reading;
    bool has_ended;
};

/* The one that stands for them all. */
static inline const struct watched_process *first_watched(const struct watch *watch)
{
    return &watch->members.list.items[0].process;
}

/* `watch` needs watch_deinit whatever the outcome. */
struct error *watch_run(struct watch *watch, const struct watch_options *options) MUST_CHECK;
void watch_deinit(struct watch *watch);
