/* The scans of several processes as one. Rows with one key are added up, so one leak in many
 * workers is one row. */
#pragma once

#include "scan/snapshots/stored.h"

struct scan_part {
    const struct stored_scan *scan;
    uint32_t *kinds; /* the sum's kind for each of its own */
};

/* It borrows from the scans, which must outlive it. All zeros is empty. */
struct scan_sum {
    struct scan_result result; /* with the first one's pid and name, and the longest pause */
    ARRAY(struct scan_part) parts;
    struct number_set pids; /* of the parts */
};

typedef ARRAY(const struct stored_scan *) scan_list;

/* Of two with one pid, the second is left out. */
void scan_sum_init(struct scan_sum *sum, const scan_list *scans);
/* Of those that were taken at that moment and did not fail: all if `pid` is 0, and else that
 * process's. The end of a trace takes in the exit of its command. */
void scan_sum_at(struct scan_sum *sum, const stored_scans *scans, enum scan_moment moment,
                 int32_t pid);
void scan_sum_deinit(struct scan_sum *sum);
