/* What the rows of a scan gained between two others, of which it is usually the later. */
#pragma once

#include "scan/snapshots/keys.h"

struct gain {
    double blocks, bytes, resident;
    /* Only of a holder: the bytes that others lost in blocks of the same size, or gained if it is
     * negative. Most often the second scan merely came upon those blocks by another way. */
    double moved;
    bool has_fewer; /* likewise: blocks of some size became fewer */
};

/* All zeros is that of a single scan. */
struct scan_difference {
    nanoseconds interval;
    struct gain *of[SCAN_TABLES]; /* by row */
    double *of_kind;              /* in bytes; NULL if the earlier scan has no kinds */
    double in_use, lost, free, resident;
};

void scan_difference_init(struct scan_difference *difference, const struct scan_result *rows,
                          const struct scan_result *earlier, const struct scan_result *later,
                          nanoseconds interval);
void scan_difference_deinit(struct scan_difference *difference);

/* These two are NAN for a single scan. */
double per_second(const struct scan_difference *difference, double gain);
double rate_of_row(const struct scan_difference *difference, enum scan_table table, size_t row);
