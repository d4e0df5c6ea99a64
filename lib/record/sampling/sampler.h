/* What a recording does besides, if its plan samples: it sees to the gates, and says in the trace
 * how it was sampled and what that missed. Each function does nothing for any other recording. */
#pragma once

#include "record/state.h"

/* Before the probes are defined. It adds theirs, and leaves out each process that cannot have one.
 */
struct error *sampler_prepare(struct recorder *recorder) MUST_CHECK;
/* Before the events are opened, so that every child that inherits those is patched too. */
struct error *sampler_arm(struct recorder *recorder) MUST_CHECK;
/* Keeps those that have the gates, which they can only have inherited. */
void sampler_admit(struct recorder *recorder, pid_array *newcomers);
/* At the exec of a command. */
struct error *sampler_launch(struct recorder *recorder) MUST_CHECK;

void sampler_start(struct recorder *recorder);
/* Several times a second, when the rings are drained; and at the end. */
/* Whether the target is so near its limit that it needs the memory of the sampler back. */
bool sampler_lacks_room(const struct recorder *recorder);
void sampler_check(struct recorder *recorder, nanoseconds now);
void sampler_report(struct recorder *recorder);
/* Returns false if some code is still patched. The probes then stay, to tell the next run. */
bool sampler_remove(struct recorder *recorder);
void sampler_deinit(struct recorder *recorder);
