/* Gathers each site's evidence from the live blocks, and gives it a verdict and a period. */
#pragma once

#include "findings/findings.h"

void judge_sites(struct findings *findings, const struct ledger *ledger);
