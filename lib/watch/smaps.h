/* Divides a process's anonymous memory by what /proc/PID/smaps says of each mapping.
 *
 * The kernel lets the process run between two reads, and goes on with the first mapping that ends
 * past the last one listed. A mapping that has grown meanwhile is thus listed again, any number of
 * times. So an entry replaces whatever earlier ones said of its addresses. */
#pragma once

#include "watch/arenas.h"
#include "watch/gauges.h"

/* All zeros is empty. */
struct smaps_tally {
    ARRAY(struct watched_mapping) mappings; /* sorted and disjoint */
};

/* A proc_line_handler for a tally. */
void smaps_add_line(void *tally, const char *line);
/* Adds to the gauges of SOURCE_MAPPINGS, and frees the tally. */
void smaps_finish(struct smaps_tally *tally, uint64_t values[GAUGE_COUNT]);
