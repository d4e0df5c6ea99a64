/* `perf record --threads` writes each CPU's ring to a file of its own, and marks no rounds. The
 * file that is furthest behind is read next, so the sorter holds only a little of each. */
#pragma once

#include "trace/perf/decoder.h"

/* Decodes the files data.0, data.1, ... beside the current piece, side by side. */
struct error *perf_decode_directory(struct perf_decoder *decoder) MUST_CHECK;
