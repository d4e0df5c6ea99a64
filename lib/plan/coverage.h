#pragma once

#include "plan/plan.h"
#include "plan/target.h"

/* Probes are placed before recording starts, so an allocator that only a later exec or dlopen
 * brought in had none. `seen` is every module that the traced processes mapped. Returns whether
 * there was any. */
bool warn_of_unprobed_allocators(const struct target *target, const struct plan *plan,
                                 const struct modules *seen, struct warnings *warnings);
