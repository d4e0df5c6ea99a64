/* The options by which `record` and `hunt` trace only some blocks. */
#pragma once

#include "plan/planner.h"

#include <argp.h>

/* Its input is a struct probe_request. */
extern const struct argp sample_options;

/* If the request samples, says that the target's code will be changed. */
void announce_sampling(const struct probe_request *request);
