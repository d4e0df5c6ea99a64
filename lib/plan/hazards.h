/* A return probe replaces a return address on the target's stack, and a sampler's gate adds one.
 * These are the known cases in which that kills the target. */
#pragma once

#include "plan/flow.h"
#include "plan/target.h"

/* Why the target must have no return probes at all, or NULL. The caller frees it. */
char *any_return_probe_hazard(const struct target *target);

/* No option overrides these. */
struct error *check_for_gate_hazards(const struct target *target) MUST_CHECK;

/* Whether the function's own code raises an exception. */
bool code_throws(const struct flow *flow);

/* Why a return probe on this function could harm the target, or NULL. It may read every symbol of
 * every binary. */
const char *return_probe_hazard(const struct target *target, const char *function, bool throws);

/* A hazard is an error that names the option for it, or a warning if it is accepted. */
struct error *refuse_or_warn(const char *hazard, bool is_accepted, struct warnings *warnings)
    MUST_CHECK;

/* Whether the running one is, with `version` such as "5.12". */
bool kernel_is_at_least(const char *version);
/* Whether return probes in that release may make a system call that seccomp filters do not expect.
 * Only for where that cannot be tried: distributions take both the fault and its fix into other
 * versions. */
bool kernel_may_break_seccomp(const char *release);
