/* Keeps a debugger from killing the target with one of our breakpoints.
 *
 * A debugger saves the byte under each breakpoint that it sets, and writes it back later. Where a
 * probe is, that byte is the probe's own int3. If the probe has been removed by then, nothing
 * handles the int3, and the next call dies of SIGTRAP:
 *
 *     record: 55 -> cc    gdb saves cc    record ends: cc -> 55    gdb detaches: 55 -> cc
 *
 * So the probes must outlast the debugger. For each one that arrives we fork a keeper: a process
 * that holds the events open, however we ourselves end, until the debugger has left.
 *
 * A sampler's patches cannot be taken back under a debugger either, and the keeper does that too.
 */
#pragma once

#include "record/perf/uprobes.h"

struct keeper {
    int32_t debugged, pid;
};

/* Set the first two members and leave the rest zero. */
struct debuggers {
    const char *group; /* of the probes */
    bool has_patches;
    ARRAY(struct keeper) keepers;
    bool had_keeper; /* so it may be the one that removes the probes */
};

/* If a debugger has newly attached to this process: starts a keeper, and returns a warning, which
 * the caller frees. Else NULL. */
char *debuggers_check(struct debuggers *debuggers, int32_t pid);
/* The keepers go on. */
void debuggers_deinit(struct debuggers *debuggers);
