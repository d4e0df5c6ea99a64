#pragma once

#include "gate/gates.h"

/* Adds the probes on the gates' traps. Whatever function a block came from, its events have the
 * names of malloc, realloc and free, and look like those of probes on `ret` instructions. */
void add_gate_events(const struct gates *gates, event_array *events);
