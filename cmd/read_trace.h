/* How every command that reads a trace goes about it. */
#pragma once

#include "replay/pass.h"

#include <argp.h>

enum {
    OPTION_RESOURCE = 512,
    OPTION_SYMFS
};

/* Takes those two and --pid, and ignores any other key. */
void take_replay_option(struct replay_options *options, int key, const char *value,
                        const struct argp_state *state);

/* Standard input if it is a pipe or a file, else perf.data. */
struct trace_source default_trace(void);
/* For ARGP_KEY_ARGS: the remaining arguments. */
struct trace_source named_trace(const struct argp_state *state);

/* replay_run, with a progress bar on a terminal. While it reads a pipe, the first Ctrl-C is left to
 * the recorder at the other end, so that the report still comes. On failure it prints the warnings.
 */
struct error *read_trace(struct replay *replay, struct trace_source source,
                         const struct replay_options *options) MUST_CHECK;
