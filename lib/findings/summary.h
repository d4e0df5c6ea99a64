/* What any report says of a trace as a whole, as plain figures. */
#pragma once

#include "base/units.h"

struct resource_kind {
    const char *name;
    bool is_heap, has_ranges;
    bool has_sizes; /* else it counts handles, each of size 1 */
};

struct trace_summary {
    uint64_t events;
    nanoseconds duration;                /* of the whole trace, whatever the window */
    bool is_text, has_times, is_foreign; /* the last: recorded on another kind of processor */

    uint64_t lost, lost_frees; /* the second counts those that may have been releases */
    bool loss_is_known, loss_is_attributed, truncated;
    bool is_incomplete;      /* something is missing that `lost` does not count */
    uint64_t doubtful_frees; /* that may have happened without the trace showing them */

    bool saw_start, target_has_ended;
    uint32_t target_status;
};

struct replay;

/* Both are of the replay's chosen resource. */
struct resource_kind summarize_resource(const struct replay *replay);
struct trace_summary summarize_trace(const struct replay *replay);
