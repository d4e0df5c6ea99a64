/* CPython in a process that runs. */
#pragma once

#include "python/interpreter.h"

struct live_memory {
    struct python_memory memory; /* first, for its own reader */
    int descriptor;
};

/* It must not move. Reads fail if the process is gone. */
void live_memory_open(struct live_memory *live, int32_t pid, const struct python_layout *layout);
void live_memory_close(struct live_memory *live);

/* Those of the program and of libpython, as far as it has written them. */
range_array find_python_variables(int32_t pid);
