#include "snapshot_option.h"

#include "gate/fork/forking.h"

void option_snapshot(const struct argp_state *state, const char *name,
                     struct snapshot_options *options)
{
    options->forker = &thread_forker;
    for (options->way = 0; options->way <= SNAPSHOT_AUTO; options->way++)
        if (options->way != SNAPSHOT_CORE && strcmp(name, snapshot_name(options->way)) == 0)
            return;
    argp_error(state, "--snapshot needs auto, pause, fork or none, not `%s`", name);
}
