/* Every number that the conclusion turns on, with its reason. */
#pragma once

#include "base/units.h"

/* clang-format off */
/* Which way the kernel's counters go (trend.c) */
#define SHORT_ACTIVITY       (500 * MILLISECOND) /* in less, start-up looks like a leak */
#define STRAY_BYTES          (128 * KIB) /* a quiet process touches so many new pages */
#define STEP_BYTES           MIB  /* and a busy one moves by this much, without any trend */
#define SWING_SHARE          0.12 /* of the gain: with deeper falls, two moments mislead */
#define STEADY_SHARE         0.15 /* of the rise: if one half has less, the other was a step */
#define LEVELLED_SHARE       0.4  /* of the time: a shorter rest may lie between two steps */
#define MINOR_SHARE          0.05 /* of a figure: less is not worth explaining */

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
