/* A return probe replaces a return address on the target's stack. These are the known cases in
 * which that kills the target. */
#pragma once

#include "capture/target.h"
#include "probeset/probe_set.h"

/* Fails, with the reason, if the target must have no return probes at all. */
struct error *check_return_probes(const struct target *target) MUST_CHECK;

/* Why a return probe on this function could harm the target, or NULL. It may read every symbol of
 * every binary. */
const char *return_probe_hazard(const struct target *target, const struct probe_function *function);

/* `release` is as uname gives it. */
bool kernel_is_at_least(const char *release, unsigned major, unsigned minor, unsigned patch);
/* Return probes there make a system call that seccomp filters do not expect. */
bool kernel_breaks_seccomp(const char *release);
