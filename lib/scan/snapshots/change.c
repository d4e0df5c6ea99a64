#include "scan/snapshots/change.h"

static bool can_follow(const struct stored_scan *first, const struct stored_scan *scan)
{
    return !scan->failure && scan->time > first->time &&
           scan->result.family == first->result.family &&
           scan->result.is_traced_only == first->result.is_traced_only;
}

/* Takes the one of each pid that has this moment. */
static scan_list index_by_pid(const stored_scans *scans, enum scan_moment moment,
                              struct number_set *pids)
{
    scan_list list = {0};
    ARRAY_FOR_EACH(scan, scans) {
        const struct stored_scan **slot =
            ARRAY_AT_GROWING(&list, number_set_intern(pids, (uint32_t)scan->result.pid));
        if (scan->moment == moment) /* one that failed has the moment of the end */
            *slot = scan;
    }
    return list;
}

/* Returns the mean interval; 0 if no process has both scans. */
static nanoseconds pair_scans(const stored_scans *scans, enum scan_moment moment, int32_t pid,
                              const struct number_set *skipped, struct scan_change *change)
{
    CLEANUP(number_set_deinit) struct number_set pids = {0};
    AUTO_FREE scan_list firsts = index_by_pid(scans, SCAN_BEFORE, &pids);
    AUTO_FREE scan_list lasts = index_by_pid(scans, moment, &pids);
    size_t count = change->ended = change->unscanned = 0;
    double seconds = 0;
    for (size_t i = 0; i < firsts.count && i < lasts.count; i++) {
        const struct stored_scan *first = firsts.items[i];
        const struct stored_scan *last = lasts.items[i];
        if (!first || (pid != 0 && first->result.pid != pid) ||
            number_set_find(skipped, pids.numbers.items[i]) != NO_ID)
            continue;
        if (!last || !can_follow(first, last)) {
            ++*(last ? &change->unscanned : &change->ended);
            continue;
        }
        firsts.items[count] = first;
        lasts.items[count++] = last;
        seconds += to_seconds(last->time - first->time);
    }
    firsts.count = lasts.count = count;
    scan_sum_init(&change->before, &firsts);
    scan_sum_init(&change->after, &lasts);
    return count == 0 ? 0 : (nanoseconds)(MIN(seconds / (double)count, 1e9) * SECOND) ?: 1;
}

void scan_change_init(struct scan_change *change, const stored_scans *scans, int32_t pid,
                      const struct number_set *skipped)
{
    *change = (struct scan_change){0};
    ARRAY_FOR_EACH(scan, scans)
        if (scan->failure && (pid == 0 || scan->result.pid == pid) && change->failures++ == 0)
            change->first_failure = scan;
    nanoseconds interval = skipped ? pair_scans(scans, SCAN_LATER, pid, skipped, change) : 0;
    change->outlasts_trace = interval > 0;
    scan_sum_at(&change->latest, scans, interval > 0 ? SCAN_LATER : SCAN_AT_END, pid);
    if (skipped && interval == 0)
        interval = pair_scans(scans, SCAN_AT_END, pid, skipped, change);
    for (enum scan_moment moment = SCAN_LATER;
         moment >= SCAN_BEFORE && change->latest.parts.count == 0; moment--)
        scan_sum_at(&change->latest, scans, moment, pid);
    if (interval > 0)
        scan_difference_init(&change->gains, &change->latest.result, &change->before.result,
                             &change->after.result, interval);
}

void scan_change_deinit(struct scan_change *change)
{
    scan_sum_deinit(&change->latest);
    scan_sum_deinit(&change->before);
    scan_sum_deinit(&change->after);
    scan_difference_deinit(&change->gains);
}

bool change_falls_short(const struct scan_change *change)
{
    return change->failures > 0 || change->unscanned > 0 || change->before.result.is_partial ||
           change->latest.result.is_partial;
}

double change_of_private_memory(const struct scan_change *change)
{
    const struct scan_resident *before = &change->before.result.resident;
    const struct scan_resident *after = &change->after.result.resident;
    return ((double)after->total - (double)after->files) -
           ((double)before->total - (double)before->files);
}
