/* Tells which findings of two runs are the same bug. Their stacks may all differ, and one run may
 * have as two findings what the other has as one. */
#pragma once

#include "findings/diff/matching.h"

/* Findings are numbered through both runs, the earlier one's first. */
struct kinship {
    const struct digest *before, *after;
    ARRAY(uint32_t) family; /* by finding; equal for the leaks that are one bug */
    /* By leak: a finding of the other run that is the same code but no leak; or NO_ID. */
    ARRAY(uint32_t) counterpart;
};

void kinship_init(struct kinship *kinship, const struct digest *before, const struct digest *after,
                  const site_pair_array *pairs);
void kinship_deinit(struct kinship *kinship);

static inline bool kinship_is_after(const struct kinship *kinship, uint32_t number)
{
    return number >= kinship->before->findings.count;
}

const struct digest_finding *kinship_finding(const struct kinship *kinship, uint32_t number);
