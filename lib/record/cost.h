/* How much slower the target is for being traced.
 *
 * What the probes take is estimated from their hits and from the births that copy their events.
 * The rest of the target's CPU time is its own work, and the ratio is what its users feel. */
#pragma once

#include "base/intern.h"
#include "base/units.h"

struct cost_reading {
    nanoseconds time;
    uint64_t hits;            /* lost ones too */
    uint64_t copied_events;   /* to new threads and processes */
    nanoseconds user, system; /* of all the traced processes */
};

struct cost {
    double cpus;       /* that the tracing takes from the target */
    double own_cpus;   /* that its own work takes meanwhile */
    double slowdown;   /* how many times as long that work takes; 0 if it is not known yet */
    bool is_of_births; /* more than of hits */
};

/* Gives it its `time`, `user` and `system`. */
void read_cpu_times(struct cost_reading *reading, const struct number_set *pids);
struct cost cost_between(const struct cost_reading *before, const struct cost_reading *after);

/* Whether its users would mind. One that is mostly idle has the time to spare. */
bool cost_is_high(struct cost cost);
