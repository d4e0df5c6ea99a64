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
struct trend {
    uint64_t count, first, last;
    bool has_fallen;
    double mean_time, mean_value, time_spread, covariation; /* a running least-squares fit */
    struct history history;
};

/* Times must increase. */
void trend_add(struct trend *trend, nanoseconds time, uint64_t value);
void trend_deinit(struct trend *trend);

/* The slope of the fit. */
double trend_per_second(const struct trend *trend);
enum course trend_course(const struct trend *trend);
