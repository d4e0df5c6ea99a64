/* The lines that `perf script --show-lost-events --show-task-events` adds. */
#pragma once

#include "trace/reader.h"
#include "trace/script/line.h"

void script_handle_sideband(struct trace_reader *trace, const struct script_line *line);

/* Sends a record with the line's time and task. A NUL is added to the words. */
void script_send_sideband(struct trace_reader *trace, const struct script_line *line,
                          enum record_kind kind, const void *words, size_t size);
