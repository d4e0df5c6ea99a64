#pragma once

#include <stdint.h>

/* How much more memory a process may take before one of its control groups kills or throttles
 * somebody, page cache aside; UINT64_MAX without a limit. `membership` is the text of
 * /proc/PID/cgroup, and `root` is where the hierarchies are mounted. */
uint64_t cgroup_memory_room(const char *membership, const char *root);
