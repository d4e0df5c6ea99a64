/* Reads a trace of either kind, perf.data or `perf script` text, in one pass and in time order. */
#pragma once

#include "trace/consumer.h"

/* Damage after a good start is a warning, not an error. `facts` must start as zeros, and needs
 * trace_facts_deinit whatever the outcome. */
struct error *trace_read(const struct trace_source *source, const struct trace_consumer *consumer,
                         struct trace_facts *facts, struct warnings *warnings) MUST_CHECK;
void trace_facts_deinit(struct trace_facts *facts);

/* For messages. */
const char *trace_display_name(const struct trace_source *source);
