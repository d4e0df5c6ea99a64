/* The steps that a sampled trace adds to gathering the findings.
 *
 * Its ledger counts all the blocks that the samples stand for. But a thousand blocks that are known
 * by one sample are one piece of evidence. So the sites are judged with their samples in place of
 * those counts, and get them back afterwards. Bytes are estimates throughout. */
#pragma once

#include "findings/findings.h"

/* The ledger as it is judged. The caller frees its `sites`; all else is borrowed. The findings'
 * rows point into it until restore_counts. */
struct ledger count_samples(struct findings *findings, const struct ledger *ledger);

void estimate_members(struct findings *findings);
/* Takes back the verdicts that sampling leaves in doubt. */
void allow_for_sampling(struct findings *findings, const struct replay *replay);

/* A scan tests only the samples, and takes all that they stand for to be older blocks. */
void weigh_reach(struct findings *findings);

void restore_counts(struct findings *findings, const struct ledger *ledger);
