/* When the target was at work, as its allocations and marks show it.
 *
 * Verdicts are made on the active clock, so that waiting changes none. That clock runs from the
 * first sign of work to the last, and cuts the two longest pauses down to the length of the third:
 * a wait at either end vanishes even if a stray event lies beyond it, while rests that recur keep
 * their length. */
#pragma once

#include "heap/history.h"

enum {
    ACTIVITY_PAUSES = 3,
    ACTIVITY_POINTS = 256
};

struct pause {
    nanoseconds start, length;
};

/* All zeros is no activity. */
struct activity {
    uint64_t count;
    nanoseconds first, last;
    struct pause pauses[ACTIVITY_PAUSES]; /* the longest first */
    struct history work;                  /* `blocks` is the count so far */
};

void activity_add_pause(struct activity *activity, struct pause pause);

/* Times must not decrease. */
static inline void activity_note(struct activity *activity, nanoseconds time)
{
    if (UNLIKELY(activity->count++ == 0))
        activity->first = time;
    else if (UNLIKELY(time - activity->last > activity->pauses[ACTIVITY_PAUSES - 1].length))
        activity_add_pause(activity, (struct pause){activity->last, time - activity->last});
    activity->last = time;
    history_record(&activity->work, ACTIVITY_POINTS, time,
                   (struct holding){.blocks = activity->count});
}

/* The active time that had passed by `time`. */
static inline nanoseconds activity_clock(const struct activity *activity, nanoseconds time)
{
    time = MIN(MAX(time, activity->first), activity->last);
    nanoseconds clock = time - activity->first;
    nanoseconds usual = activity->pauses[ACTIVITY_PAUSES - 1].length;
    for (size_t i = 0; i < ACTIVITY_PAUSES - 1; i++) {
        struct pause pause = activity->pauses[i];
        if (time > pause.start + usual)
            clock -= MIN(time - pause.start, pause.length) - usual;
    }
    return clock;
}

static inline nanoseconds activity_between(const struct activity *activity, nanoseconds from,
                                           nanoseconds to)
{
    return to > from ? activity_clock(activity, to) - activity_clock(activity, from) : 0;
}

/* The clock at `last`, by when every pause is over. */
static inline nanoseconds activity_length(const struct activity *activity)
{
    nanoseconds length = activity->last - activity->first;
    for (size_t i = 0; i < ACTIVITY_PAUSES - 1; i++)
        length -= activity->pauses[i].length - activity->pauses[ACTIVITY_PAUSES - 1].length;
    return length;
}

void activity_deinit(struct activity *activity);
