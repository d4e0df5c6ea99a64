/* Which blocks are live in each traced process. A thread replays a copy of the recording as it is
 * written, so they are the very blocks that `analyze` will find. It keeps no stacks or accounts. */
#pragma once

#include "replay/piped.h"

struct traced_blocks {
    struct piped_replay piped;
};

/* `blocks` must not move, and needs traced_blocks_deinit only if this succeeds. */
struct error *traced_blocks_start(struct traced_blocks *blocks) MUST_CHECK;
/* Takes the next bytes of the recording. `context` is the blocks. */
void traced_blocks_feed(void *context, const byte_array *bytes);

/* Waits for the replay, and fails unless it saw so many samples. */
struct error *traced_blocks_finish(struct traced_blocks *blocks, uint64_t samples) MUST_CHECK;
/* Only after that. Every block in it is SITE_HIDDEN, and its time counts from the first sample. */
const struct heap *traced_blocks_of(struct traced_blocks *blocks, int32_t pid);
void traced_blocks_deinit(struct traced_blocks *blocks);
