/* Claims the lost blocks: each structure for the loss that has heads like its own. */
#pragma once

#include "scan/owners/search.h"

/* After all other blocks. It adds the losses to the result, without amounts. */
void claim_lost_blocks(struct search *search, struct scan_result *result);
