/* Takes the blocks that suppressions cover out of the findings. A rule may cover only the lost or
 * only the reachable blocks of a site, which then keeps its row for the others. */
#pragma once

#include "findings/findings.h"

/* The sites must be listed and the scans open, and nothing judged yet. */
void suppress_blocks(struct findings *findings, const struct suppressions *suppressions);
