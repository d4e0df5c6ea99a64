/* What changed between the first scan of each process and its last, added up. */
#pragma once

#include "scan/stored/merge.h"

/* All zeros is empty. It borrows from the scans. */
struct scan_change {
    struct merged_scan before, after; /* of the same processes; `after` has the rates */
    bool outlasts_trace;              /* the last scans were taken after a wait */
    /* The processes that have a first scan and are left out all the same: */
    size_t ended, unscanned;
};

/* `skipped` are the pids to leave out. */
void compare_stored_scans(const stored_scans *scans, const struct number_set *skipped,
                          struct scan_change *change);
void scan_change_deinit(struct scan_change *change);

/* 0 if no process was scanned twice. */
static inline nanoseconds change_interval(const struct scan_change *change)
{
    return change->after.result.interval;
}

/* From a rate of `after` back to bytes. */
static inline double change_of(const struct scan_change *change, double per_second)
{
    return per_second * to_seconds(change_interval(change));
}

/* Of the resident memory that is no file's and not shared. */
double change_of_private_memory(const struct scan_change *change);
