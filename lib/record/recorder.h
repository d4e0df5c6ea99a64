/* One recording, from installing the probes to removing them.
 *
 * It prints nothing and handles no signal. Dying in between would leave the probes' definitions
 * behind, so the caller should turn the signals that end a program into `stop`, and ignore SIGPIPE
 * and SIGXFSZ. */
#pragma once

#include "record/recording.h"

struct error *record(struct recording *recording) MUST_CHECK;
