/* What would make a fork harm a process. Each check fails with the cause. */
#pragma once

#include "base/error.h"

struct error *check_fork(int32_t pid) MUST_CHECK;
/* For a child that only a wait can reap: the process's own waits must pass it over. */
struct error *check_waits(int32_t pid) MUST_CHECK;

/* Each page that the process writes while the child lives is copied, and charged to it. So much
 * must be left for those that it writes until a killed child has gone. */
uint64_t memory_to_spare(int32_t pid);
