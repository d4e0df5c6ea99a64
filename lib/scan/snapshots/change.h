/* How a service is now, and how those of its processes that were scanned twice have changed. */
#pragma once

#include "scan/snapshots/difference.h"
#include "scan/snapshots/sum.h"

/* All zeros is empty. It borrows from the scans. */
struct scan_change {
    struct scan_sum latest;        /* of all that the last round of scans met */
    struct scan_sum before, after; /* of the same processes */
    struct scan_difference gains;  /* from the one to the other, for the rows of `latest` */
    bool outlasts_trace;           /* the last round was taken after a wait */
    /* The processes that have a first scan and are left out all the same: */
    size_t ended, unscanned;
    const struct stored_scan *first_failure;
    size_t failures;
};

/* Of all processes if `pid` is 0. Those in `skipped` are not compared, and none if that is NULL. */
void scan_change_init(struct scan_change *change, const stored_scans *scans, int32_t pid,
                      const struct number_set *skipped);
void scan_change_deinit(struct scan_change *change);

/* 0 if no process was scanned twice. */
static inline nanoseconds change_interval(const struct scan_change *change)
{
    return change->gains.interval;
}

/* Of the resident memory that is no file's and not shared. */
double change_of_private_memory(const struct scan_change *change);
/* Whether a scan that was wanted is missing or partial. Their silence then acquits nobody. */
bool change_falls_short(const struct scan_change *change);
