#pragma once

#include "record/perf/uprobes.h"

/* The `perf record` command for these probes, on one line that is ready for more arguments. It
 * holds nothing but names of our own making. `pid` may be 0. The caller frees it. */
char *perf_record_command(const struct plan *plan, const struct probe_group *group, int32_t pid);
