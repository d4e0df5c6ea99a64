/* Drives one trace, in a single pass, through the unwinder and the ledgers. */
#pragma once

#include "replay/replay.h"

/* `replay` needs replay_deinit whatever the outcome, and must not be moved. */
struct error *replay_run(struct replay *replay, const struct trace_source *source,
                         const struct replay_options *options) MUST_CHECK;

/* For the observer: the stack of the event being handled, or NO_STACK if it has none. */
stack_id replay_current_stack(struct replay *replay);
