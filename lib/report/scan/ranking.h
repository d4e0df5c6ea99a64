/* The order in which a scan's rows are shown. */
#pragma once

#include "scan/snapshots/difference.h"

struct ranked_row {
    uint32_t index;
    bool is_loss;
    uint64_t bytes;
    double bytes_per_second;
};

typedef ARRAY(struct ranked_row) ranking;

/* Of the tables from `first` to `last`. What grows comes first, the fastest leading; then all else,
 * by its bytes. The caller frees it. */
ranking rank_rows(const struct scan_result *result, const struct scan_difference *gains,
                  enum scan_table first, enum scan_table last);

/* The kinds of block that make up most of a holder's growth if it grows, and else of its bytes.
 * They are the steps of no path. */
struct scan_path leading_kinds(const struct scan_result *result,
                               const struct scan_difference *gains, uint32_t holder, size_t limit);
/* The one that gained most of the group's blocks; NO_ID if none gained any. */
uint32_t fastest_holder_of_group(const struct scan_result *result,
                                 const struct scan_difference *gains, uint32_t group);
