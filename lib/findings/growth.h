/* How fast the leaks grow: each second and each cycle. */
#pragma once

#include "findings/findings.h"

/* After its verdict. */
void measure_rates(const struct findings *findings, struct site_row *row);
/* After the findings are listed. Fills the rest of `growth`. */
void add_up_growth(struct findings *findings);
