/* How fast the leaks grow: each second, each cycle, and against RSS. */
#pragma once

#include "findings/findings.h"

/* After the verdicts. Fills each site's rates, and `growth`. */
void measure_growth(struct findings *findings, uint64_t cycles);
