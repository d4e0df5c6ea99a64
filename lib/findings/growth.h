/* How fast the leaks grow: each second and each cycle. */
#pragma once

#include "findings/findings.h"

/* After the verdicts. Fills each site's rates, and `growth`. */
void measure_growth(struct findings *findings, uint64_t cycles);
