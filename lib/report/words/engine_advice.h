/* The next step for each interpreter and virtual machine. docs/runtimes.md has the details. */
#pragma once

#include "findings/overview/overview.h"

/* For growth in its own heap, which malloc does not see. */
const char *advise_on_engine_heap(enum engine engine);
/* For blocks that it takes from malloc on the program's behalf. */
const char *advise_on_engine_stacks(enum engine engine);
/* How to make it write a perf map, as a clause. */
const char *advise_on_jit(enum engine engine);

/* Whether garbage may stay allocated for long. */
bool engine_collects_late(enum engine engine);
