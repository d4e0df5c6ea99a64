/* Turns `perf script` text into records. perf has sorted it already, and its times may be too
 * coarse to sort by, so the order of the lines is kept. */
#pragma once

#include "trace/reader.h"

struct error *read_script_text(struct trace_reader *trace) MUST_CHECK;
