/* The events of a recording, as the kernel and the trace's readers know them. */
#pragma once

#include "record/perf/ring.h"
#include "record/perf/uprobes.h"

enum call_graph {
    CALL_GRAPH_DWARF,
    CALL_GRAPH_FP,
    CALL_GRAPH_NONE
};

struct tracepoint {
    char *format; /* as tracefs gives it, but of the raw data in the file */
    enum lane lane;
    bool has_stack;
    bool is_inside_function;  /* a probe on a `ret`: its address is exact, not a return address */
    bool has_short_snapshots; /* see short_snapshots.h */
    size_t thread_offset, address_offset; /* in the raw data */
    size_t stack_end_offset;              /* likewise, of STACK_POINTER_FIELD; 0 if it has none */
    struct perf_event_attr attr;
};

struct tracepoints {
    struct probe_group group;
    ARRAY(struct tracepoint) list; /* in the plan's order */
};

/* The probes must be installed. `tracepoints` needs tracepoints_deinit whatever the outcome. */
struct error *tracepoints_load(struct tracepoints *tracepoints, const struct plan *plan,
                               const struct probe_group *group, enum call_graph call_graph,
                               uint32_t stack_size) MUST_CHECK;
void tracepoints_deinit(struct tracepoints *tracepoints);
