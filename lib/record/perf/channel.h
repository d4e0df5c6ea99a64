/* The channels of a recording, once the kernel has them: how to open each, and where its samples
 * keep their fields. channel_shape.h says what a channel is. */
#pragma once

#include "record/perf/channel_shape.h"
#include "record/perf/ring.h"
#include "record/perf/uprobes.h"

enum call_graph {
    CALL_GRAPH_DWARF,
    CALL_GRAPH_FP,
    CALL_GRAPH_NONE
};

struct channel {
    enum channel_kind kind;
    enum lane lane;
    bool has_stack;
    bool has_short_snapshots; /* see short_snapshots.h */
    struct perf_event_attr attr;

    /* In the raw data: */
    size_t thread_offset, address_offset, which_offset;
    size_t slot_offsets[SLOT_WIDTH_COUNT]; /* of the first of each width; the others follow it */
};

typedef ARRAY(struct channel) channel_array;

/* The probes must be installed. The caller frees `channels`, whatever the outcome. */
struct error *channels_load(channel_array *channels, const struct plan *plan,
                            const struct probe_group *group, enum call_graph call_graph,
                            uint32_t stack_size) MUST_CHECK;
