/* Unwinds the samples of running processes, from the very files that they have mapped. Each file is
 * opened when its mapping is reported, as it may be replaced or out of reach later. */
#pragma once

#include "process/proc.h"
#include "record/output/tracepoint.h"
#include "trace/perf/sample.h"
#include "unwind/unwinder.h"

struct live_unwinder {
    struct address_spaces spaces; /* the caller tells it of forks, execs and exits */
    struct modules modules;
    struct string_set files; /* by path and inode, for one that can no longer be opened */
    ARRAY(module_id) module_of_file;
    struct stacks stacks;
    struct unwinder unwinder;
};

/* It must not be moved afterwards. */
void live_unwinder_init(struct live_unwinder *live);
void live_unwinder_deinit(struct live_unwinder *live);

/* Returns the build id of the mapped file; it is empty if unknown. */
const struct build_id *live_unwinder_map(struct live_unwinder *live, int32_t pid, int32_t tid,
                                         const struct proc_mapping *mapping);
/* The result lasts until the next call. */
const struct walk *live_unwind(struct live_unwinder *live, const struct tracepoint *tracepoint,
                               const struct perf_sample *sample);
