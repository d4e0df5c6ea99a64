/* The line that starts an event in `perf script` text:
 *
 *     [comm] [[pid/]tid] [[cpu]] [misc] [date time] [seconds:] [period] event: rest
 *
 * Every column before the event is optional and comm may hold anything, so the line is anchored
 * on the event's name and parsed leftwards. */
#pragma once

#include "base/span.h"
#include "base/units.h"

struct script_line {
    struct span comm;
    struct span event; /* without its colon; for a sideband line, from "PERF_RECORD_" on */
    struct span rest;
    const char *time_column; /* where it starts, if `has_time` */
    int32_t pid, tid;
    nanoseconds time;
    uint64_t period; /* 0 if not shown */
    bool has_pid, has_tid, has_time, is_sideband;
};

bool script_parse_line(struct span text, struct script_line *line);

/* Most lines start as the one before did, up to the time. All zeros remembers nothing. */
struct script_line_memory {
    char start[64];
    size_t length;
    size_t comm_offset, comm_length;
    struct script_line line; /* only its numbers and flags */
};

/* Like script_parse_line, but quicker. */
bool script_parse_next_line(struct script_line_memory *memory, struct span text,
                            struct script_line *line);

/* What a probe prints after its name: "(function <- caller) name=value name=value". */
struct script_probe {
    bool is_return;
    uint64_t caller;
    struct span fields;
};

bool script_parse_probe(struct span rest, struct script_probe *probe);
/* Takes the next numeric field, passing over others. False at the first word that is no field. */
bool script_next_field(struct span *fields, struct span *name, uint64_t *value);
