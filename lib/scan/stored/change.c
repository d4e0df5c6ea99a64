#include "scan/stored/change.h"

#include "scan/result/growth.h"

/* At the end of a trace, a heap that cannot be walked has only its traced blocks. */
static bool can_follow(const struct stored_scan *first, const struct stored_scan *scan)
{
    return !scan->failure && scan->time > first->time &&
           scan->result.is_traced_only == first->result.is_traced_only &&
           (scan->moment == SCAN_LATER ||
            (scan->moment == SCAN_AT_END && !scan->result.is_traced_only));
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

static void compare_with(const stored_scans *scans, enum scan_moment moment,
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
        if (!first || number_set_find(skipped, pids.numbers.items[i]) != NO_ID)
            continue;
        if (!last || !can_follow(first, last)) {
            ++*(last ? &change->unscanned : &change->ended);
            continue;
        }
        firsts.items[count] = first;
        lasts.items[count++] = last;
        seconds += to_seconds(last->time - first->time);
    }
    if (count == 0)
        return;
    firsts.count = lasts.count = count;
    merge_listed_scans(&firsts, &change->before);
    merge_listed_scans(&lasts, &change->after);
    change->after.result.time = (nanoseconds)(MIN(seconds / (double)count, 1e9) * SECOND) ?: 1;
    scan_compare(&change->before.result, &change->after.result);
    change->outlasts_trace = moment == SCAN_LATER;
}

void compare_stored_scans(const stored_scans *scans, const struct number_set *skipped,
                          struct scan_change *change)
{
    *change = (struct scan_change){0};
    compare_with(scans, SCAN_LATER, skipped, change);
    if (change_interval(change) == 0)
        compare_with(scans, SCAN_AT_END, skipped, change);
}

void scan_change_deinit(struct scan_change *change)
{
    merged_scan_deinit(&change->before);
    merged_scan_deinit(&change->after);
}

double change_of_private_memory(const struct scan_change *change)
{
    const struct scan_resident *before = &change->before.result.resident;
    const struct scan_resident *after = &change->after.result.resident;
    return ((double)after->total - (double)after->files) -
           ((double)before->total - (double)before->files);
}
