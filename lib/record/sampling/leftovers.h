#pragma once

#include "process/proc.h"

/* A recording that was killed leaves its probes defined, and if it sampled, its patches in place.
 * This takes back those of our own groups, and any in these processes. It fails if one of them is
 * being sampled. */
struct error *clear_leftovers(const pid_array *pids, struct warnings *warnings) MUST_CHECK;
