/* The first screen: whether to trust the trace, and what is held where. */
#pragma once

#include "report/report.h"

enum {
    SUMMARY_ROWS = 10
};

void write_summary(FILE *out, const struct findings *findings, size_t rows);

/* The parts that `--by size` and `--by backtrace` print in full. */
void write_size_table(FILE *out, const struct findings *findings, size_t rows);
void write_site_entry(FILE *out, const struct findings *findings, size_t index, size_t max_frames);
