/* Holds the trace against the scans that a hunt takes before and after it. A trace sees only the
 * new blocks of a cache, but two scans see whether the cache as a whole has grown. */
#pragma once

#include "findings/findings.h"

/* After the holders are known: decides again where the scans settle it. It also gives each member
 * the age of its processes, and the closing scan the rates of its totals and holders. */
void judge_between_scans(struct findings *findings);

/* The most that glibc may give for a request of this size. */
uint64_t largest_usable_size(uint64_t size);
/* The least that is usually asked for to get a block of this usable size. */
uint64_t smallest_request_for(uint64_t usable);

/* Whether one that was wanted is missing or partial. Their silence then acquits nobody. */
bool scan_falls_short(const struct scan_summary *scan);
/* Whether the scans show blocks being lost, or enough growth in use to matter. */
bool scans_show_losses(const struct scan_summary *scan);
bool scans_show_growth(const struct scan_summary *scan);

/* How long the finding's holder took to gather all that it has, if that is a mere moment in its
 * process's life; else 0. */
nanoseconds time_of_batch(const struct scan_summary *scan, const struct finding *finding);
