/* A return probe replaces a return address on the target's stack. These are the known cases in
 * which that kills the target. */
#pragma once

#include "capture/target.h"

/* Fails, with the reason, if the target must have no return probes at all. */
struct error *check_return_probes(const struct target *target) MUST_CHECK;

/* If the target has the means to leave a function other than by returning from it on the same
 * stack: what a return probe would then do. Else NULL. */
const char *find_unusual_returns(const struct target *target);

/* `release` is as uname gives it. */
bool kernel_is_at_least(const char *release, unsigned major, unsigned minor, unsigned patch);
/* Return probes there make a system call that seccomp filters do not expect. */
bool kernel_breaks_seccomp(const char *release);
