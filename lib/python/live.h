/* CPython in a process that runs. */
#pragma once

#include "python/interpreter.h"

struct live_memory {
    struct python_memory memory; /* first, for its own reader */
    int descriptor;
    int pagemap; /* while it is valid, only what the process has written can be read */
};

/* It must not move. Reads fail if the process is gone. */
void live_memory_open(struct live_memory *live, int32_t pid, const struct python_layout *layout);
void live_memory_close(struct live_memory *live);

/* From here on no read faults a page in, since the process would then seem to grow. `variables`
 * are those that it has searched, for the caller to free. */
bool find_live_python(struct live_memory *live, int32_t pid, struct python_sighting *sighting,
                      range_array *variables);
