#include "record/scan/traced_blocks.h"

#include "base/io/file.h"
#include "process/cgroup.h"
#include "replay/pass.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

/* A block takes less memory here than its events take in the recording, so this leaves a margin. */
#define BYTES_BETWEEN_CHECKS (4 * MIB)
#define LEAST_ROOM (4 * BYTES_BETWEEN_CHECKS)

static void *replay_copy(void *context)
{
    struct traced_blocks *blocks = context;
    struct trace_source source = {(const char *[]){"-"}, 1, .stream = blocks->ends[0]};
    /* What would keep `analyze` from reporting, such as an idle process, is no obstacle here. */
    error_free(
        replay_run(&blocks->replay, &source, &(struct replay_options){.filter.from = UINT64_MAX}));
    /* The writer must never wait for us. */
    for (char rest[4096]; TEMP_FAILURE_RETRY(read(blocks->ends[0], rest, sizeof rest)) > 0;)
        continue;
    return NULL;
}

struct error *traced_blocks_start(struct traced_blocks *blocks)
{
    *blocks = (struct traced_blocks){0};
    if (pipe2(blocks->ends, O_CLOEXEC) != 0)
        return error_from_errno("cannot make a pipe");
    fcntl(blocks->ends[1], F_SETPIPE_SZ, (int)MIB);
    int failure = pthread_create(&blocks->thread, NULL, replay_copy, blocks);
    if (failure == 0)
        return NULL;
    close(blocks->ends[0]);
    close(blocks->ends[1]);
    errno = failure;
    return error_from_errno("cannot start a thread");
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
        write_fully(blocks->ends[1], bytes->items, bytes->count);
}

static void end_replay(struct traced_blocks *blocks)
{
    if (blocks->ends[1] < 0)
        return;
    close(blocks->ends[1]);
    blocks->ends[1] = -1;
    pthread_join(blocks->thread, NULL);
    close(blocks->ends[0]);
}

struct error *traced_blocks_finish(struct traced_blocks *blocks, uint64_t samples)
{
    end_replay(blocks);
    if (blocks->ran_out_of_memory)
        return error_new("the machine or perf-leak's control group had too little memory left to "
                         "keep track of the traced blocks");
    return blocks->replay.heap && blocks->replay.trace.samples == samples
               ? NULL
               : error_new("the traced blocks could not be kept track of");
}

const struct heap *traced_blocks_of(struct traced_blocks *blocks, int32_t pid)
{
    return ledger_heap(&blocks->replay.heap->ledger, pid);
}

void traced_blocks_deinit(struct traced_blocks *blocks)
{
    end_replay(blocks);
    replay_deinit(&blocks->replay);
}
