/* Which way one gauge is going, in bounded space however long it is watched. */
#pragma once

#include "heap/history.h"

enum course {
    COURSE_UNKNOWN, /* fewer than two readings */
    COURSE_LEVEL,   /* it never changed */
    COURSE_GROWING, /* its lowest value rose from each third of the time to the next */
    COURSE_ROSE,    /* it stayed above where it began, but not by growing throughout */
    COURSE_FELL,
    COURSE_VARIES,
};

/* All zeros is empty. */
struct series {
    uint64_t count, first, last, least, most;
    bool has_fallen;
    double mean_time, mean_value, time_spread, covariation; /* a running least-squares fit */
    struct history history;
};

/* Times must increase. */
void series_add(struct series *series, nanoseconds time, uint64_t value);
void series_deinit(struct series *series);

struct trend {
    enum course course;
    double per_second; /* above 0 exactly if it is growing or rose, and below if it fell */
};

struct trend series_trend(const struct series *series);
