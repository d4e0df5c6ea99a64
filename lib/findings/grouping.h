/* Makes one finding of the sites that grow, or hold, for one cause. */
#pragma once

#include "findings/findings.h"

/* After the sites have their verdicts, rates and order. Fills `list`. */
void group_sites(struct findings *findings);
