/* Tells a job from a service. A compiler keeps what it builds until it ends, and that is no leak.
 */
#pragma once

#include "findings/findings.h"

/* Whether the trace is of a program that worked from its start to its end, without waiting. */
bool is_job(const struct findings *findings);
/* After the lost blocks are judged: notes which leaks of a job may only be its work. */
void allow_for_job(struct findings *findings);
