/* The first screen: whether to trust the trace, and what is held where. */
#pragma once

#include "findings/findings.h"

#include <stdio.h>

enum {
    SUMMARY_ROWS = 10
};

/* `top` is 0 for as many rows as suit a screen. */
void write_summary(FILE *out, const struct findings *findings, size_t top);

/* The part that `--by size` prints in full. */
void write_size_table(FILE *out, const struct findings *findings, size_t rows);
