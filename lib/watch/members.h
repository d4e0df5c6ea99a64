/* The processes that are being watched, and the sums of their gauges. They may come and go. */
#pragma once

#include "process/service.h"
#include "watch/gauge_reader.h"

struct member {
    struct watched_process process;
    uint64_t first_private, last_private; /* resident bytes that are no file's */
    bool has_ended;
};

/* Set the first member and leave the rest zero. */
struct members {
    const struct service *service;
    ARRAY(struct member) list; /* those that run, after the first, which stays when it has ended */
    size_t seen;               /* how many there have been */
};

/* A source counts as read only if it could be read of them all. `sum` must be empty. */
struct error *members_read(struct members *members, unsigned sources, struct gauge_reading *sum)
    MUST_CHECK;
void members_deinit(struct members *members);
