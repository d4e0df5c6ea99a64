#include "replay/piped.h"

#include "replay/pass.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

static void *follow_recording(void *context)
{
    struct piped_replay *piped = context;
    struct trace_source source = {(const char *[]){"-"}, 1, .stream = piped->ends[0],
                                  .name = "the trace"};
    piped->refusal = replay_run(&piped->replay, &source, &piped->options);
    /* The writer must never wait for us. */
    for (char rest[4096]; TEMP_FAILURE_RETRY(read(piped->ends[0], rest, sizeof rest)) > 0;)
        continue;
    return NULL;
}

struct error *piped_replay_start(struct piped_replay *piped, const struct replay_options *options)
{
    *piped = (struct piped_replay){.options = *options};
    if (pipe2(piped->ends, O_CLOEXEC) != 0)
        return error_from_errno("cannot make a pipe");
    fcntl(piped->ends[1], F_SETPIPE_SZ, (int)MIB);
    int failure = pthread_create(&piped->thread, NULL, follow_recording, piped);
    if (failure == 0)
        return NULL;
    close(piped->ends[0]);
    close(piped->ends[1]);
    errno = failure;
    return error_from_errno("cannot start a thread");
}

struct error *piped_replay_finish(struct piped_replay *piped)
{
    if (piped->ends[1] < 0)
        return NULL;
    close(piped->ends[1]);
    piped->ends[1] = -1;
    pthread_join(piped->thread, NULL);
    close(piped->ends[0]);
    return piped->refusal;
}

void piped_replay_deinit(struct piped_replay *piped)
{
    error_free(piped_replay_finish(piped));
    replay_deinit(&piped->replay);
}
