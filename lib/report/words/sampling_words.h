/* What is said of a trace that has only some of the blocks. The caller frees each result. */
#pragma once

#include "findings/findings.h"

/* "one allocation in 512 KiB", "only blocks of 41 to 56 B" */
char *describe_sampling(const struct sampling *sampling) NEVER_NULL;

/* The rest are NULL where they have nothing to say. */
char *note_sampling(const struct findings *findings);
char *note_replacement(const struct findings *findings);
/* "12.0 MiB in all (95%: 7.5 MiB to 18.1 MiB, from 24 samples)" */
char *describe_estimate(const struct findings *findings, const struct finding *finding);

/* What would decide a finding that has too few samples. */
char *advise_on_samples(const struct findings *findings) NEVER_NULL;
/* For a target that the heap's probes slow badly; a constant. */
const char *advise_on_cost(const struct sampling *sampling);
