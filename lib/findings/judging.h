/* Gathers evidence from the live blocks, and gives verdicts on it. */
#pragma once

#include "findings/findings.h"

struct judging {
    const struct findings *findings;
    const struct ledger *ledger;
    struct circumstances circumstances;
};

struct judging judging_for(const struct findings *findings, const struct ledger *ledger,
                           uint64_t cycles);

/* Judges each row by its `site` and by the blocks of some members. `row_of_member` gives the index
 * of the row that a member's blocks count for, or NO_ID. If it is NULL the rows are the members. */
void judge_rows(const struct judging *judging, const site_row_array *rows,
                const uint32_t *row_of_member);
