/* Every number that the conclusion turns on, with its reason. */
#pragma once

#include "base/units.h"

/* clang-format off */
/* Which way the kernel's counters go (trend.c) */
#define SHORT_ACTIVITY       (500 * MILLISECOND) /* in less, start-up looks like a leak */
#define STRAY_BYTES          (128 * KIB) /* a quiet process touches so many new pages */
#define STEP_BYTES           MIB  /* and a busy one moves by this much, without any trend */
#define STRAY_FILE_BYTES     MIB  /* the kernel drops code when it likes, and maps it again */
#define SWING_SHARE          0.12 /* of the gain: with deeper falls, two moments mislead */
#define STEADY_SHARE         0.15 /* of the rise: if one half has less, the other was a step */
#define LEVELLED_SHARE       0.4  /* of the time: a shorter rest may lie between two steps */
#define MINOR_SHARE          0.05 /* of a figure: less is not worth explaining */

/* What a long watch shows (past/) */
#define LEAST_LEVELS         4
#define LEAST_LONG_GAIN      (512 * KIB) /* a quiet process may touch less for weeks */
#define TRIFLING_SHARE       0.01 /* of the size: a smaller rise is no reason for doubt */
#define DOMINANT_SHARE       (2.0 / 3) /* of the gain; one of two equal steps has less */
#define STRAIGHT_SHARE       0.04 /* of the gain: so far a line may stray */
#define SLOWING_SHARE        0.6  /* of the earlier pace: at less, it may be a cache that fills */
#define STEPPED_SHARE        0.75 /* of the time: with less rest, it only follows the load */
#define PAUSE_SHARE          0.1  /* of the time: so long a load may pause, or a reload take */
#define REGULAR_FACTOR       1.5  /* between the longest and the shortest of regular gaps */
#define LEAST_STEPS          3    /* regular ones; two may be chance, */
#define LEAST_ODD_STEPS      5    /* and so may a few new peaks of load */
#define LEAST_SWINGS         2    /* a floor that rose during fewer may be only half of one */
#define TAIL_FACTOR          3    /* of the time that a cache took to slow down: then it is full */
#define ESCAPE_FACTOR        4    /* of the known growth: more is something new */
#define UNKNOWN_SPREAD       0.3  /* of a rate that only the scans show */
#define LONGEST_SETTLING     HOUR
#define LONGEST_REST         (36 * HOUR) /* what comes each day has come again by then */

/* Which rows pile up, or may (conclusion.c) */
#define LARGE_BYTES          (256 * KIB) /* once a minute, that is a GiB in three days */
#define LONG_PAST_FACTOR     100  /* of the blocks gained: at that pace it began long ago */
#define LOSSES_AFTER_ATTACH  2    /* what came twice will come again */
#define MANY_LOSSES          8    /* a stale pointer that is overwritten uncovers fewer, */
#define UNCOVERED_BYTES      (4 * KIB) /* and seldom as much */

/* When `steady` may be said */
#define SHORTEST_WATCH       (5 * SECOND) /* a job that runs each second shows a pattern by then */
#define URGENT_SECONDS       3600 /* a leak that could hide and reach the limit so soon matters */
/* clang-format on */
