/* What any report says of a trace as a whole, as plain figures. */
#pragma once

#include "base/call.h"
#include "base/sampling.h"

struct trace_summary {
    uint64_t events;
    nanoseconds duration;                /* of the whole trace, whatever the window */
    bool is_text, has_times, is_foreign; /* the last: recorded on another kind of processor */

    uint64_t lost, lost_frees; /* the second counts those that may have been releases */
    bool loss_is_known, loss_is_attributed, truncated;
    bool is_incomplete;      /* something is missing that `lost` does not count */
    uint64_t doubtful_frees; /* that may have happened without the trace showing them */
    bool may_lack_threads;   /* and so any number of frees */
    struct sampling sampling;

    bool saw_start, target_has_ended;
    bool saw_end;      /* of the target, whether or not the recorder gave its status */
    bool may_hide_end; /* as text does that was printed without task events */
    uint32_t target_status;
};

struct replay;

/* With regard to its chosen resource. */
struct trace_summary summarize_trace(const struct replay *replay);
