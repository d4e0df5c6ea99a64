#include "findings/summary.h"

#include "replay/replay.h"

struct trace_summary summarize_trace(const struct replay *replay)
{
    const struct trace_facts *trace = &replay->trace;
    uint64_t lost_frees = replay_lost_releases(replay);
    return (struct trace_summary){
        .events = trace->samples,
        .duration = replay_duration(replay),
        .is_text = trace->is_text,
        .has_times = trace->has_times,
        .is_foreign = trace->foreign_processor[0] != '\0',
        .lost = trace->lost,
        .lost_frees = lost_frees,
        .loss_is_known = trace->loss_is_known,
        .loss_is_attributed = trace->loss_is_attributed,
        .truncated = trace->truncated,
        .is_incomplete = replay->gaps != 0 || trace->has_uncounted_loss,
        .doubtful_frees = MAX(lost_frees, replay->chosen->ledger.totals.missed_frees),
        .may_lack_threads =
            replay->gaps &
            (1U << GAP_THREADS_NOT_HELD | 1U << GAP_DEBUGGER_CAME_FIRST | 1U << GAP_GATE_BYPASSED),
        .sampling = replay->chosen->ledger.sampling,
        .saw_start = replay->saw_start,
        .target_has_ended = replay->target_has_ended,
        .saw_end = replay->target_has_ended || replay->saw_exit,
        .may_hide_end = trace->is_text && replay->rss.points.count == 0,
        .target_status = replay->target_status,
    };
}
