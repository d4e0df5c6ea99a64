/* Control groups as a way to name processes, in either version of the hierarchy. */
#pragma once

#include "process/proc.h"

/* `name` is a group's folder, its path as /proc/PID/cgroup has it, a systemd unit, or at least the
 * first twelve digits of a container's id. The caller frees `folder`. */
struct error *cgroup_find(const char *name, char **folder) MUST_CHECK;

/* The top group of a container, which sees that as its root, is not the machine's. */
bool cgroup_is_root(const char *folder);

/* With those of the groups below it. */
pid_array cgroup_processes(const char *folder);
