/* The findings together with their overview, for the formats that have a headline. */
#pragma once

#include "findings/gather.h"

/* Like findings_gather. If the replay has left the choice of a resource open, the findings are
 * those of one that leaks, if any does. */
void findings_survey(struct findings *findings, struct replay *replay,
                     const struct findings_options *options);
