#include "record/scan/traced_blocks.h"

#include "base/io/file.h"

struct error *traced_blocks_start(struct traced_blocks *blocks)
{
    *blocks = (struct traced_blocks){0};
    return piped_replay_start(&blocks->piped, &(struct replay_options){.filter.from = UINT64_MAX});
}

void traced_blocks_feed(void *context, const byte_array *bytes)
{
    struct traced_blocks *blocks = context;
    write_fully(blocks->piped.ends[1], bytes->items, bytes->count);
}

struct error *traced_blocks_finish(struct traced_blocks *blocks, uint64_t samples)
{
    /* What would keep `analyze` from reporting, such as an idle process, is no obstacle here. */
    error_free(piped_replay_finish(&blocks->piped));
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
