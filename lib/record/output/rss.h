/* The resident size of the traced processes, which reports set beside the live blocks. */
#pragma once

#include "record/output/perf_writer.h"

/* Writes a reading for each process, and takes those that have ended out of the set. */
void write_rss_readings(struct perf_writer *writer, struct number_set *processes, nanoseconds time);
