/* Gathers each site's evidence from the live blocks, and gives it a verdict and its rates. */
#pragma once

#include "findings/findings.h"

/* Needs `row_of_stack`. `cycles` is 0 to count the trace's marks. Fills `growth` too. */
void judge_sites(struct findings *findings, uint64_t cycles);

/* How many frees may have happened without the trace showing them. */
uint64_t doubtful_frees(const struct findings *findings);
