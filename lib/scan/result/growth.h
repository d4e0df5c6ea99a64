/* Compares two scans of one process, and ranks what a scan found. */
#pragma once

#include "scan/result/result.h"

/* Sets the interval and all rates of `later`, whose tables keep their order. If the two are not of
 * one run of one program, it adds a warning instead. */
void scan_compare(const struct scan_result *earlier, struct scan_result *later);

/* A row of one of a result's tables. */
struct ranked_row {
    uint32_t index;
    bool is_loss;
    uint64_t bytes;
    double bytes_per_second;
};

typedef ARRAY(struct ranked_row) ranking;

/* What grows comes first, the fastest leading; then all else, by its bytes. The caller frees them.
 */
ranking rank_groups(const struct scan_result *result);
ranking rank_holders(const struct scan_result *result);
ranking rank_losses(const struct scan_result *result);
ranking rank_losses_and_holders(const struct scan_result *result);

/* The kinds of block that make up most of a holder's growth if it grows, and else of its bytes.
 * They are the steps of no path. */
struct scan_path leading_kinds(const struct scan_result *result, uint32_t holder, size_t limit);

/* NULL if none of the group's shares grows. */
const struct scan_share *fastest_share_of_group(const struct scan_result *result, uint32_t group);
