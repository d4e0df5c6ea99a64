/* A scan's groups as numbers under one legend line, for gnuplot, feedgnuplot and vnlog. */
#pragma once

#include "report/scan/scan_report.h"

#include <stdio.h>

/* A `top` of 0 gives all rows. */
void write_scan_columns(FILE *out, const struct scan_report *report, size_t top);
