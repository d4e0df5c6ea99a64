/* Backtraces as people read them. */
#pragma once

#include "analysis/backtrace.h"

#include <stdio.h>

/* The function, or else "module+0xoffset"; harmless to print. The caller frees it. */
char *location_label(const struct location *location);

/* The shortened backtrace, one indented line for each location, cut after `max_lines`. */
void write_stack(FILE *out, const location_array *locations, size_t max_lines);
