#pragma once

#include "findings/findings.h"

/* What a trace of this length cannot tell apart, and how long to record; NULL if it is enough. */
char *advise_on_length(const struct findings *findings);
/* A round number of them, for watching that could not tell. */
uint64_t minutes_to_be_sure(nanoseconds watched, enum engine engine);
