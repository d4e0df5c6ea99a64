/* What became of the scan at the end of a recording. What it found is in the trace. */
#pragma once

#include "base/units.h"

struct scan_outcome {
    size_t processes;  /* that were scanned */
    nanoseconds pause; /* the longest, of those that ran on */
};
