/* How much slower the target is for being traced.
 *
 * What the tracing takes is estimated from the probes' hits, and from the births that copy their
 * events. The rest of the target's CPU time is its own work, and the ratio is what its users feel.
 *
 * A hit's cost differs among machines, so it is gauged from the trace: between the samples of a
 * call and of its return lies little else than the way out of the kernel and back in. */
#pragma once

#include "base/intern.h"
#include "base/units.h"

/* All zeros is a new one. */
struct hit_gauge {
    int32_t caller; /* the thread of the last hit if that was a call, else 0 */
    nanoseconds call_time;
    nanoseconds usual_call; /* near the median; 0 until one has returned */
};

static inline void hit_gauge_note(struct hit_gauge *gauge, int32_t tid, nanoseconds time,
                                  bool is_return)
{
    const nanoseconds step = 8;
    nanoseconds call = time - gauge->call_time;
    if (is_return && tid == gauge->caller)
        gauge->usual_call += call > gauge->usual_call ? step : -MIN(step, gauge->usual_call);
    gauge->caller = is_return ? 0 : tid;
    gauge->call_time = time;
}

struct cost_reading {
    nanoseconds time;
    nanoseconds user, system; /* of all the traced processes, and the children that they reaped */
    nanoseconds queued;
    double between_ticks;
    uint64_t hits;          /* lost ones too */
    uint64_t copied_events; /* to new threads and processes */
    nanoseconds usual_call;
};

struct cost {
    double cpus;     /* that the tracing takes from the target */
    double own_cpus; /* that its own work takes meanwhile */
    double crowding; /* how many times as much of both it might get if it never waited for a CPU */
    double slowdown; /* how many times as long that work takes; 0 if it is not known yet */
    bool is_of_births; /* more than of hits */
};

/* Gives it its times. */
void read_cpu_times(struct cost_reading *reading, const struct number_set *pids);
struct cost cost_between(const struct cost_reading *before, const struct cost_reading *after);

/* Whether its users would mind. One that is mostly idle has the time to spare. */
bool cost_is_high(struct cost cost);
