/* The options that `probe`, `record` and `hunt` share. */
#pragma once

#include "plan/planner.h"
#include "process/service.h"

#include <argp.h>

struct probe_choices {
    struct probe_request request;
    bool has_force; /* which lifts every guard, the command's own too */
};

/* Its input is a struct probe_choices. */
extern const struct argp probe_options;

void probe_request_deinit(struct probe_request *request);

/* The command's program if there is one, and else the service's processes. */
struct error *find_target(struct target *target, struct service *service, char *const *command)
    MUST_CHECK;
/* plan_probes, saying on standard error what was chosen. */
struct error *plan_aloud(struct plan *plan, struct target *target,
                         const struct probe_request *request) MUST_CHECK;
