/* What the scan at the end of a recording says, as figures. */
#pragma once

#include "heap/history.h"
#include "scan/stored/change.h"

/* Of the unfreed blocks of a site or a finding. All zeros if they were not scanned. */
struct reach {
    struct holding tested, lost;
    const struct scan_holder *holder; /* that keeps the most, unless that is little; or NULL */
    struct holding with_holder;
    struct holding older; /* an inference: the older blocks that are like them, by usable size */
    struct holding older_lost; /* the lost part of those */
    bool keeps_losing;
    const struct scan_group
        *group;      /* that has most of its blocks, if they are most of that one's */
    nanoseconds age; /* of the youngest process that holds them; 0 if unknown */
};

/* All but the holder and the group, which cannot be added up. */
static inline void reach_add(struct reach *sum, const struct reach *more)
{
    sum->tested = holding_plus(sum->tested, more->tested);
    sum->lost = holding_plus(sum->lost, more->lost);
    sum->older = holding_plus(sum->older, more->older);
    sum->older_lost = holding_plus(sum->older_lost, more->older_lost);
    sum->keeps_losing |= more->keeps_losing;
    sum->age = MIN(sum->age, more->age);
}

/* Of the whole trace. All zeros if it has no scan. */
struct scan_summary {
    struct merged_scan merged;
    nanoseconds origin;  /* of the blocks' times, by the scans' clock */
    bool is_past_window; /* there is a scan, but the report ends before it */
    const struct stored_scan *first_failure;
    size_t failures;

    struct holding lost; /* all that is not suppressed or filtered out, older blocks included */
    /* The older lost blocks that are like no finding's, and the group with most of them. */
    struct holding unmatched, unmatched_in_group;
    const struct scan_group *unmatched_group;

    struct scan_change change; /* between the scans of a hunt */
};

static inline bool scan_summary_has_result(const struct scan_summary *scan)
{
    return scan->merged.parts.count > 0;
}
