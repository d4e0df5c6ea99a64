/* Finds the processes that join a service without inheriting its events: those that are started
 * into its control group from outside, and the children of one that is not traced.
 *
 * A second set of events on a process would count its every call twice. So one is taken for
 * untraced only if it is listed twice, and the rings that were read in between told of no birth. */
#pragma once

#include "base/intern.h"
#include "plan/plan.h"
#include "process/service.h"

/* Set the first two members and leave the rest zero. */
struct newcomers {
    const struct service *service;
    const struct plan *plan;
    struct number_set known; /* traced, or left out for good */
    struct number_set listed_once;
    bool has_left_out; /* a process that still ran */
};

static inline void newcomers_know(struct newcomers *newcomers, int32_t pid)
{
    number_set_intern(&newcomers->known, (uint64_t)pid);
}

/* Call it only after reading all that the rings hold, and only while no birth was lost. A newcomer
 * that the probes could harm gets a warning instead. */
pid_array newcomers_find(struct newcomers *newcomers, struct warnings *warnings);
void newcomers_deinit(struct newcomers *newcomers);
