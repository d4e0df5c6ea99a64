#include "record/state.h"

#include "base/io/clock.h"

/* A ring_visitor. The rings may hold more than the backlog has room for. */
static bool take_record(void *context, const struct ring *ring,
                        const struct perf_event_header *record)
{
    struct recorder *recorder = context;
    transcribe(&recorder->transcriber, ring, record);
    if (recorder->transcriber.writer.bytes.count < recorder->batch_size)
        return true;
    sink_submit(&recorder->sink, &recorder->transcriber.writer.bytes);
    return sink_state(&recorder->sink) != SINK_BEHIND;
}

bool drain(struct recorder *recorder, nanoseconds limit)
{
    return sink_state(&recorder->sink) != SINK_BEHIND &&
           rings_drain(&recorder->rings, limit, take_record, recorder);
}

void write_gap(struct recorder *recorder, enum gap gap, nanoseconds time)
{
    perf_write_own(&recorder->transcriber.writer, OWN_GAP, recorder->attachment.pid, time, gap);
}

void update_progress(struct recorder *recorder, nanoseconds now)
{
    const struct transcriber *transcriber = &recorder->transcriber;
    uint64_t lost_releases = transcriber->lost[LANE_SIDEBAND] + transcriber->lost[LANE_RELEASES];
    recorder->recording->progress = (struct recording_progress){
        .elapsed = clock_at(now) - clock_at(transcriber->start),
        .events = transcriber->writer.samples,
        .hits = transcriber->hits,
        .lost = lost_releases + transcriber->lost[LANE_BULK],
        .lost_releases = lost_releases,
        .cost = recorder->recording->progress.cost,
    };
}

void look_for_end(struct recorder *recorder)
{
    struct recording *recording = recorder->recording;
    recording->target_has_ended = target_end_look(&recorder->end, recorder->tasks_ended);
    recording->target_status = recorder->end.status;
    if (recording->child && child_has_ended(recording->child))
        recording->target_status = (uint32_t)recording->child->status;
}
