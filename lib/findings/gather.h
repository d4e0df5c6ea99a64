#pragma once

#include "findings/findings.h"
#include "replay/replay.h"

struct findings_options {
    uint64_t cycles;                         /* in the window; 0 to count the trace's marks */
    const struct suppressions *suppressions; /* may be NULL */
    bool is_brief;                           /* see struct symbolizer */
    const struct readings *readings;         /* of a hunt that is under way, or else NULL */
    size_t sites_shown; /* the files in the stacks of so many sites are checked, for warnings */
};

/* Computes the findings of the events so far. It changes no account, so it may be called again
 * after more events. The replay only gains the files that are opened for names. */
void findings_gather(struct findings *findings, struct replay *replay,
                     const struct findings_options *options);
