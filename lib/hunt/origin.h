/* A runtime's small objects never reach malloc, so a trace cannot say which line makes them. Once
 * the scans have shown which pile up, this watches a few being made. Another scan then proves that
 * those very ones are kept by the same holder, or are lost. */
#pragma once

#include "hunt/scans.h"

/* Sets the origin in what the scans have seen, or else adds a warning if it was worth trying.
 * `closing` are the trace's own scans, encoded. */
void find_objects_origin(struct hunt_scans *scans, const byte_array *closing,
                         struct warnings *warnings);
