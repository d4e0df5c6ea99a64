/* What became of the scan at the end of a recording. What it found is in the trace. */
#pragma once

#include "base/array.h"
#include "base/units.h"

/* The target's bytes are kept out of the trace, even when they are asked for. */
struct group_sample {
    int32_t pid;
    uint32_t group; /* of that process's closing scan */
    char *text;
};

struct scan_outcome {
    size_t processes;     /* that were scanned */
    nanoseconds pause;    /* the longest, of those that ran on */
    uint64_t lost_blocks; /* of the traced ones */
    ARRAY(struct group_sample) samples;
};

static inline void scan_outcome_deinit(struct scan_outcome *outcome)
{
    ARRAY_FREE_EACH(sample, &outcome->samples, free(sample->text));
}
