/* What the scan at the end of a recording says, as figures. */
#pragma once

#include "heap/history.h"
#include "scan/snapshots/change.h"

/* Of the unfreed blocks of a site or a finding. All zeros if they were not scanned. */
struct reach {
    struct holding tested, lost;
    uint64_t found_free;                   /* blocks whose freeing the trace has missed */
    uint64_t usable_bytes, largest_usable; /* the tested ones by the allocator's sizes */
    double pinned; /* free bytes that they and older ones like them keep from being returned */
    const struct scan_holder *holder; /* that keeps the most, unless that is little; or NULL */
    struct holding with_holder;
    struct holding older; /* an inference: the older blocks that are like them, by usable size */
    struct holding older_lost; /* the lost part of those */
    bool keeps_losing;
    const struct scan_group
        *group;         /* that has most of its blocks, if they are most of that one's */
    uint32_t kind;      /* the one with most of its bytes, if any were tested */
    nanoseconds age;    /* of the youngest process that holds them; 0 if unknown */
    double most_gained; /* between two scans, by its holder or by all blocks of its sizes */
    bool is_compared;   /* nearly all are in processes that were scanned twice */
    bool adds_to_long_past;
    bool has_rate_of_row; /* in place of the one that was traced */
};

/* All but the holder and the group, which cannot be added up. */
static inline void reach_add(struct reach *sum, const struct reach *more)
{
    sum->tested = holding_plus(sum->tested, more->tested);
    sum->lost = holding_plus(sum->lost, more->lost);
    sum->older = holding_plus(sum->older, more->older);
    sum->older_lost = holding_plus(sum->older_lost, more->older_lost);
    sum->usable_bytes += more->usable_bytes;
    sum->pinned += more->pinned;
    sum->keeps_losing |= more->keeps_losing;
    sum->most_gained += more->most_gained;
    sum->is_compared &= more->is_compared;
    sum->age = MIN(sum->age, more->age);
}

/* Of the whole trace. All zeros if it has no scan. */
struct scan_summary {
    struct scan_sum closing;
    struct scan_difference gains; /* between the scans of a hunt, for its rows */
    nanoseconds origin;           /* of the blocks' times, by the scans' clock */
    bool is_past_window;          /* there is a scan, but the report ends before it */

    struct holding lost; /* all that is not suppressed or filtered out, older blocks included */
    /* The older lost blocks that are like no finding's, and the group with most of them. */
    struct holding unmatched, unmatched_in_group;
    const struct scan_group *unmatched_group;

    struct scan_change change;
};

static inline bool scan_summary_has_result(const struct scan_summary *scan)
{
    return scan->closing.parts.count > 0;
}
