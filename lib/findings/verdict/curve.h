/* The shape of a curve that only rises: is it still rising, and how fast? */
#pragma once

#include "heap/activity.h"

enum {
    CURVE_RISES = 64
};

struct rise {
    nanoseconds first, last;
    struct holding gain;
};

struct curve {
    struct rise rises[CURVE_RISES]; /* in order of time, and none empty */
    size_t count;
    bool counts_blocks;  /* its shape is that of the blocks; else of the bytes */
    nanoseconds horizon; /* on the active clock: until when it was watched */
    double noise;        /* a last gain that is no larger than this means nothing */
};

enum shape {
    SHAPE_FLAT,
    SHAPE_FEW,    /* too few rises to show a pattern */
    SHAPE_RECENT, /* it has only just begun */
    SHAPE_STOPPED,
    SHAPE_PAUSED, /* it has stopped, but lately, or together with nearly all other work */
    SHAPE_SLOWING,
    SHAPE_GROWING,
};

struct climb {
    enum shape shape;
    nanoseconds start, stop; /* of the stretch that the shape describes */
    size_t rises;            /* in that stretch */

    /* For SHAPE_GROWING. The pace is measured from `since` to `stop`, leaving out a first step. */
    nanoseconds since;
    double gained;     /* bytes in that time */
    double grown;      /* bytes in all, less a first step that is of another kind */
    double total;      /* bytes in all */
    uint64_t blocks;   /* born in the stretch, if the curve counts them */
    bool is_even;      /* its rises are about evenly spaced */
    bool has_big_step; /* it began with far more than its later pace */
};

/* `saw_start` says that the trace includes the program's start-up. */
struct climb climb_of(const struct curve *curve, const struct activity *activity, bool saw_start);

/* Makes it the climb of that share of its bytes. */
void climb_scale(struct climb *climb, double share);

/* The curve of what a history never gave back: at each time, the least that it held from then on.
 */
void curve_of_floor(const struct history *history, const struct activity *activity,
                    struct curve *curve);
