/* The scans that a hunt takes without probes: one of each process before the trace, and where the
 * trace had to be short, another some time after it. */
#pragma once

#include "process/proc.h"
#include "scan/stored/stored.h"

struct missing_scan {
    int32_t pid;
    char *reason;
};

/* Set the first four members and leave the rest zero. */
struct hunt_scans {
    nanoseconds max_pause;
    bool may_walk; /* else they only read how much is resident */
    bool wants_contents;
    int stop; /* a descriptor that cuts the first scans short by becoming readable */

    stored_scans list;
    size_t first_count;
    nanoseconds start, last_retry;
    ARRAY(struct missing_scan) missing;
};

void hunt_scans_take_first(struct hunt_scans *scans, const pid_array *pids);
/* Of the same processes, in place of any later ones so far. */
void hunt_scans_take_later(struct hunt_scans *scans);
void hunt_scans_drop_later(struct hunt_scans *scans);
void hunt_scans_deinit(struct hunt_scans *scans);

/* Those that are missing too, so that the report cannot take their silence for an acquittal. */
void hunt_scans_encode(const struct hunt_scans *scans, byte_array *encoded);

/* Whether any heap was walked. */
bool hunt_scans_have_heap(const struct hunt_scans *scans);
/* How many blocks the first scans found lost, of those that could serve such sizes. */
uint64_t hunt_scans_lost_like(const struct hunt_scans *scans, uint64_t smallest, uint64_t largest);
