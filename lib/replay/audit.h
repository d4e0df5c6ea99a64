#pragma once

#include "replay/replay.h"

/* After the pass: chooses the resource, fails if the trace cannot answer for it, and warns of
 * whatever makes the answer less than exact. */
struct error *audit_replay(struct replay *replay) MUST_CHECK;
/* The same for another resource, which the caller has made `chosen`. */
struct error *audit_chosen(struct replay *replay) MUST_CHECK;
