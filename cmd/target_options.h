/* The options that name running processes, which `hunt`, `record` and `watch` share. */
#pragma once

#include "process/service.h"

#include <argp.h>

/* Its input is a struct service. */
extern const struct argp target_options;

static inline bool names_target(const struct service *service)
{
    return service->pids.count > 0 || service->cgroup;
}
