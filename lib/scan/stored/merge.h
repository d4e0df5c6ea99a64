/* The scans of several processes as one. Groups, holders and losses that are alike are added up, so
 * one leak in many workers is one row. */
#pragma once

#include "scan/stored/stored.h"

struct merged_part {
    const struct stored_scan *scan;
    uint32_t *kinds; /* the merged kind for each of its own */
};

/* It borrows from the scans, which must outlive it. All zeros is empty. */
struct merged_scan {
    struct scan_result result; /* with the first one's pid and name, and the longest pause */
    block_kinds kinds;
    ARRAY(struct merged_part) parts;
    struct number_set pids; /* of the parts */
};

typedef ARRAY(const struct stored_scan *) scan_list;

/* Of two with one pid, the second is left out. */
void merge_listed_scans(const scan_list *scans, struct merged_scan *merged);
/* Merges the closing scans that did not fail: all of them if `pid` is 0, and else that process's.
 */
void merge_scans(const stored_scans *scans, int32_t pid, struct merged_scan *merged);
void merged_scan_deinit(struct merged_scan *merged);

/* Equal for the holders that are merged. The caller frees it. */
char *key_of_holder(const struct scan_holder *holder) NEVER_NULL;
