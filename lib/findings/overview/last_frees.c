#include "findings/overview/last_frees.h"

#include "base/io/ending.h"
#include "findings/verdict/thresholds.h"

#include <sys/wait.h>

static bool may_have_exited(const struct trace_summary *trace)
{
    bool was_killed = trace->target_has_ended && trace->target_status != ENDING_UNKNOWN &&
                      WIFSIGNALED((int)trace->target_status);
    return (trace->saw_end || trace->may_hide_end) && !was_killed;
}

uint64_t freed_at_the_end(const struct findings *findings)
{
    if (!may_have_exited(&findings->trace))
        return 0;
    double active = (double)activity_length(findings->activity);
    uint64_t level = 0;                /* as the last quarter began, and then as it went on */
    uint64_t lowest_late = UINT64_MAX; /* before the last tenth */
    uint64_t highest_last = 0;
    ARRAY_FOR_EACH(point, &findings->timeline->points) {
        double clock = (double)activity_clock(findings->activity, point->time);
        if (clock >= (1 - BRIEF_SHARE) * active)
            highest_last = MAX(highest_last, MAX(level, point->held.bytes));
        else if (clock >= (1 - LATE_SHARE) * active)
            lowest_late = MIN(lowest_late, point->least_bytes);
        if (clock >= (1 - LATE_SHARE) * active && highest_last == 0)
            lowest_late = MIN(lowest_late, level);
        level = point->held.bytes;
    }
    /* The timeline falls too when a child ends, but nobody has released those blocks. */
    level += findings->totals.ended.bytes;
    /* A collector's sawtooth ends no lower than it has often been. */
    uint64_t least_worth_telling =
        findings->resource.has_sizes ? FREED_LAST_BYTES : FREED_LAST_HANDLES;
    if (level >= lowest_late ||
        highest_last <
            level + MAX((uint64_t)(FREED_LAST_SHARE * (double)findings->totals.peak_bytes),
                        least_worth_telling))
        return 0;
    return highest_last - level;
}
