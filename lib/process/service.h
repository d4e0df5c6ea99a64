/* The processes that a command is about: some pids, with or without their descendants, or all in a
 * control group. They may come and go. It is never the whole machine, nor perf-leak itself. */
#pragma once

#include "process/proc.h"

/* Give either `pids` or `cgroup`, and leave the last two members zero. */
struct service {
    pid_array pids;
    bool takes_tree;
    const char *cgroup; /* a path, a systemd unit's name or a container's id */
    char *cgroup_folder;
    ARRAY(nanoseconds) births; /* of `pids`, whose numbers may later be a stranger's */
};

/* Finds the control group. It fails for a thread's id, for a process or group that is not there,
 * and for the whole machine. */
struct error *service_open(struct service *service) MUST_CHECK;
void service_deinit(struct service *service);

/* Those that run now: first the ones that were named, and then the others, oldest first. */
pid_array service_list(const struct service *service);

/* Whether service_list may have more later. */
static inline bool service_may_grow(const struct service *service)
{
    return service->takes_tree || service->cgroup;
}

/* The options that name it, for advice. The caller frees them. */
char *service_options(const struct service *service) NEVER_NULL;
