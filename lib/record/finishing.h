/* Writes the end of a recording, once the target is free: the last events, what was missed, and the
 * scans. */
#pragma once

#include "record/state.h"

/* A reader of the stream looks for names as soon as it ends, so the cache is filled first. */
struct error *finish_output(struct recorder *recorder) MUST_CHECK;
