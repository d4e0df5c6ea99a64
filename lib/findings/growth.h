/* How fast the leaks grow: each second and each cycle. */
#pragma once

#include "findings/findings.h"

/* After its verdict. */
void measure_rates(const struct findings *findings, struct site_row *row);
/* After the findings are listed. Fills the rest of `growth`. */
void add_up_growth(struct findings *findings);
/* For a sign from the scans. So few births show no pace of their own, and the rate is that of
 * `gained` over the time watched. */
void call_it_a_leak(const struct findings *findings, struct site_row *row, struct holding gained,
                    enum sign sign);
