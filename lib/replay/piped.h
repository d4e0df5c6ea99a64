/* Replays a recording while it is being written, on a thread of its own. */
#pragma once

#include "replay/replay.h"

#include <pthread.h>

struct piped_replay {
    int ends[2]; /* of a pipe: write the recording to the second */
    pthread_t thread;
    struct replay_options options;
    struct error *refusal;
    struct replay replay; /* not to be touched before piped_replay_finish */
};

/* `piped` must not move, and needs piped_replay_deinit only if this succeeds. */
struct error *piped_replay_start(struct piped_replay *piped, const struct replay_options *options)
    MUST_CHECK;
/* After the last write. The first call returns what replay_run did. */
struct error *piped_replay_finish(struct piped_replay *piped) MUST_CHECK;
void piped_replay_deinit(struct piped_replay *piped);
