/* What the phases of a recording share. */
#pragma once

#include "gate/gates.h"
#include "process/target_end.h"
#include "record/debuggers.h"
#include "record/output/sink.h"
#include "record/recording.h"
#include "record/scan/closing_scan.h"
#include "record/transcriber.h"

struct recorder {
    struct recording *recording;
    struct plan probes; /* a view of the recording's plan, but for a sampler's events */
    struct probe_group group;
    channel_array channels;
    struct tracepoints tracepoints;
    struct rings rings;
    struct attachment attachment;
    struct transcriber transcriber;
    struct newcomers newcomers;
    struct debuggers debuggers;
    struct target_end end;
    pid_array pids; /* at the start */
    uint64_t backlog, batch_size;
    struct sink sink;
    struct closing_scan scan;
    nanoseconds drained_until;
    struct cost_reading last_cost;
    int usual_niceness;
    bool has_sink, has_scan;
    bool tasks_ended, lacks_memory;
    uint64_t room_in_targets; /* for each process, at the start */

    /* For sampler.h: */
    struct gates gates;
    exec_array execs; /* not yet judged */
    uint64_t lasting_execs, brief_execs;
    bool saw_launch, saw_bypass;
};

/* Returns false if some of it must wait. */
bool drain(struct recorder *recorder, nanoseconds limit);
/* What we know we missed goes into the trace too, or its report would look clean. */
void write_gap(struct recorder *recorder, enum gap gap, nanoseconds time);
void update_progress(struct recorder *recorder, nanoseconds now);
void look_for_end(struct recorder *recorder);
