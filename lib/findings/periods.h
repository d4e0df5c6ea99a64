/* How often each leak happens. */
#pragma once

#include "findings/findings.h"

/* After the verdicts. The members of a pool have the period of them all. */
void find_periods(struct findings *findings);
