#include "record/scan/traced_blocks.h"

#include "base/io/file.h"
#include "process/cgroup.h"

/* A block takes less memory here than its events take in the recording, so this leaves a margin. */
#define BYTES_BETWEEN_CHECKS (4 * MIB)
#define LEAST_ROOM (4 * BYTES_BETWEEN_CHECKS)

struct error *traced_blocks_start(struct traced_blocks *blocks)
{
    *blocks = (struct traced_blocks){0};
    return piped_replay_start(&blocks->piped, &(struct replay_options){.filter.from = UINT64_MAX});
}

void traced_blocks_feed(void *context, const byte_array *bytes)
{
    struct traced_blocks *blocks = context;
    blocks->unchecked_bytes += bytes->count;
    if (blocks->unchecked_bytes > BYTES_BETWEEN_CHECKS) {
        blocks->unchecked_bytes = 0;
        blocks->ran_out_of_memory |= memory_room() < LEAST_ROOM;
    }
    if (!blocks->ran_out_of_memory)
        write_fully(blocks->piped.ends[1], bytes->items, bytes->count);
}

struct error *traced_blocks_finish(struct traced_blocks *blocks, uint64_t samples)
{
    /* What would keep `analyze` from reporting, such as an idle process, is no obstacle here. */
    error_free(piped_replay_finish(&blocks->piped));
    if (blocks->ran_out_of_memory)
        return error_new("the machine or perf-leak's control group had too little memory left to "
                         "keep track of the traced blocks");
    return blocks->piped.replay.heap && blocks->piped.replay.trace.samples == samples
               ? NULL
               : error_new("the traced blocks could not be kept track of");
}

const struct heap *traced_blocks_of(struct traced_blocks *blocks, int32_t pid)
{
    return ledger_heap(&blocks->piped.replay.heap->ledger, pid);
}

void traced_blocks_deinit(struct traced_blocks *blocks)
{
    piped_replay_deinit(&blocks->piped);
}
