/* Reads perf.data, piece by piece, and reports what was wrong with it. */
#pragma once

#include "trace/reader.h"

struct error *read_perf_data(struct trace_reader *trace) MUST_CHECK;
