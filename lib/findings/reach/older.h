/* Attributes the blocks from before the recording to the sites whose blocks they look like. */
#pragma once

#include "findings/reach/claims.h"

/* Gives each member its `older`, and the summary its totals. With `is_filtered`, older blocks count
 * only where they are like a member's. */
void attribute_older_blocks(struct findings *findings, const claim_array *claims, bool is_filtered);
