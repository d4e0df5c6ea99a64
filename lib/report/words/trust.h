/* The headline's first line: what was traced, and whether the trace is whole. */
#pragma once

#include "findings/findings.h"

char *describe_trust(const struct findings *findings);
