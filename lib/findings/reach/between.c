/* Two witnesses must agree: the holder of a site's blocks, and all held blocks of their sizes.
 * The first may get other blocks in another scan, and the second is shared with other sites. */
#include "findings/reach/between.h"

#include "findings/verdict/thresholds.h"

#include <math.h>

/* The gain in held bytes of all sizes up to this one. */
struct size_gain {
    uint64_t size;
    double sum;
};

typedef ARRAY(struct size_gain) size_gains;

/* The blocks of one pool. */
struct pool_bytes {
    uint64_t held, compared; /* the second are in processes that were scanned twice */
    bool is_unwalked;        /* in one of those */
};

static int compare_sizes(const void *left, const void *right)
{
    return COMPARE(((const struct size_gain *)left)->size, ((const struct size_gain *)right)->size);
}

static size_gains list_size_gains(const struct scan_change *change)
{
    size_gains gains = {0};
    ARRAY_FOR_EACH(group, &change->after.result.groups)
        ARRAY_PUSH(&gains,
                   (struct size_gain){group->size, (double)(group->all.bytes - group->lost.bytes)});
    ARRAY_FOR_EACH(group, &change->before.result.groups)
        ARRAY_PUSH(&gains, (struct size_gain){group->size,
                                              -(double)(group->all.bytes - group->lost.bytes)});
    ARRAY_SORT(&gains, compare_sizes);
    for (size_t i = 1; i < gains.count; i++)
        gains.items[i].sum += gains.items[i - 1].sum;
    return gains;
}

static double gain_up_to(const size_gains *gains, uint64_t size)
{
    size_t count = ARRAY_COUNT_UP_TO(gains, size, size);
    return count > 0 ? gains->items[count - 1].sum : 0;
}

uint64_t largest_usable_size(uint64_t size)
{
    return saturating_add(size, size >= MAPPED_BLOCK_BYTES ? 4 * KIB : 2 * BLOCK_OVERHEAD);
}

uint64_t smallest_request_for(uint64_t usable)
{
    if (usable < 2 * (uint64_t)BLOCK_OVERHEAD)
        return 0;
    return usable - (usable >= MAPPED_BLOCK_BYTES ? 4 * KIB + BLOCK_OVERHEAD : BLOCK_OVERHEAD - 1);
}

static double gain_in_sizes_of(const size_gains *gains, const struct site_row *row)
{
    return gain_up_to(gains, largest_usable_size(row->largest)) -
           (row->smallest > 0 ? gain_up_to(gains, row->smallest - 1) : 0);
}

static void count_blocks(const struct findings *findings, const struct heap *heap,
                         struct pool_bytes *pools)
{
    const struct merged_scan *before = &findings->scan.change.before;
    uint32_t index =
        heap->is_superseded ? NO_ID : number_set_find(&before->pids, (uint32_t)heap->pid);
    const struct stored_scan *first = index == NO_ID ? NULL : before->parts.items[index].scan;
    HEAP_FOR_EACH_BLOCK(block, heap) {
        if (is_suppressed(findings, block))
            continue;
        struct site_row *row = findings_member_of(findings, block);
        uint64_t bytes = findings_amount_of(findings, block).bytes;
        pools[row->pool].held += bytes;
        if (!first)
            continue;
        pools[row->pool].compared += bytes;
        pools[row->pool].is_unwalked |= first->result.is_traced_only;
        row->reach.age = MIN(row->reach.age ?: UINT64_MAX, first->age);
    }
}

/* By how much the witnesses say that the site's kind of block has grown, at the least and most. */
struct testimony {
    double least, most;
};

static struct testimony hear_witnesses(const struct findings *findings, const size_gains *gains,
                                       const struct site_row *row, bool is_unwalked)
{
    const struct scan_change *change = &findings->scan.change;
    double by_size = is_unwalked ? change_of_private_memory(change) : gain_in_sizes_of(gains, row);
    const struct scan_holder *holder = row->reach.holder;
    if (!holder || isnan(holder->bytes_per_second) || is_unwalked)
        return (struct testimony){by_size, by_size};
    /* Large blocks may be taking the place of small ones. */
    double by_all_sizes = gain_up_to(gains, UINT64_MAX);
    if (fabs(by_all_sizes) < fabs(by_size))
        by_size = by_all_sizes;
    double by_holder = change_of(change, holder->bytes_per_second);
    return (struct testimony){fmin(by_size, by_holder), fmax(by_size, by_holder)};
}

static bool is_within(struct testimony testimony, double below, double above)
{
    return testimony.least >= -below && testimony.most <= above;
}

/* The scans enclose the trace and no more, so `gained` is all that they could show. */
static void settle_by_enclosing_scans(struct site_row *row, struct testimony testimony,
                                      double gained)
{
    double noise = (row->verdict == VERDICT_LEAK ? TIGHT_LEVEL_SHARE : LEVEL_SHARE) * gained;
    if (is_within(testimony, noise, noise))
        site_row_decide(row, REASON_LEVEL_BETWEEN_SCANS);
    else if (row->judgement.reason == REASON_REPLACING &&
             row->judgement.climb.shape == SHAPE_GROWING &&
             is_within((struct testimony){testimony.least - gained, testimony.most - gained},
                       LEVEL_SHARE * gained, LEVEL_SHARE * gained))
        site_row_decide(row, REASON_SURVIVORS_PILE_UP);
}

/* A leak would have gone on to gain `expected`. Resident memory is a poor witness, since an
 * allocator may have had that much to spare. */
static void settle_by_later_scan(struct site_row *row, struct testimony testimony, double gained,
                                 double expected, bool is_unwalked)
{
    double noise = LEVEL_SHARE * expected;
    if (testimony.most > noise || (is_unwalked && expected < UNEXPLAINED_RSS))
        return;
    if (!is_unwalked && is_within(testimony, noise, STALLED_FACTOR * gained))
        site_row_decide(row, REASON_LEVEL_BETWEEN_SCANS);
    else if (row->verdict == VERDICT_LEAK)
        site_row_decide(row, REASON_UNCONFIRMED);
}

static bool is_open_question(const struct site_row *row, struct pool_bytes bytes)
{
    return (row->verdict == VERDICT_LEAK || row->verdict == VERDICT_UNDECIDED) &&
           row->reach.lost.blocks == 0 && row->reach.tested.blocks > 0 && bytes.compared > 0 &&
           (double)bytes.compared >= COMPARED_SHARE * (double)bytes.held;
}

static void lend_rates(const struct scan_result *after, struct scan_result *closing)
{
    closing->interval = after->interval;
    closing->resident_per_second = after->resident_per_second;
    if (!after->is_traced_only) {
        closing->in_use_per_second = after->in_use_per_second;
        closing->lost_per_second = after->lost_per_second;
        closing->free_per_second = after->free_per_second;
    }
    CLEANUP(string_set_deinit) struct string_set keys = {0};
    ARRAY_FOR_EACH(holder, &after->holders) {
        AUTO_FREE char *key = key_of_holder(holder);
        string_set_intern(&keys, key, strlen(key));
    }
    ARRAY_FOR_EACH(holder, &closing->holders) {
        AUTO_FREE char *key = key_of_holder(holder);
        uint32_t id = string_set_find(&keys, key, strlen(key));
        if (id != NO_ID)
            holder->bytes_per_second = after->holders.items[id].bytes_per_second;
    }
}

void judge_between_scans(struct findings *findings)
{
    const struct scan_change *change = &findings->scan.change;
    if (change_interval(change) == 0)
        return;
    lend_rates(&change->after.result, &findings->scan.merged.result);
    AUTO_FREE size_gains gains = list_size_gains(change);
    AUTO_FREE struct pool_bytes *pools = must_alloc(findings->members.count + 1, sizeof *pools);
    ARRAY_FOR_EACH(heap, findings->heaps)
        count_blocks(findings, *heap, pools);

    double stretch = (double)change_interval(change) / (double)MAX(findings->trace.duration, 1);
    ARRAY_FOR_EACH(row, &findings->members) {
        struct pool_bytes bytes = pools[(*row)->pool];
        if (!is_open_question(*row, bytes))
            continue;
        struct testimony testimony = hear_witnesses(findings, &gains, *row, bytes.is_unwalked);
        double gained = (double)bytes.compared;
        if (change->outlasts_trace)
            settle_by_later_scan(*row, testimony, gained, stretch * gained, bytes.is_unwalked);
        else
            settle_by_enclosing_scans(*row, testimony, gained);
    }
}

bool scan_falls_short(const struct scan_summary *scan)
{
    return scan->failures > 0 || scan->change.unscanned > 0 || scan->merged.result.is_partial ||
           scan->change.before.result.is_partial || scan->change.after.result.is_partial;
}

bool scans_show_losses(const struct scan_summary *scan)
{
    const struct scan_result *before = &scan->change.before.result;
    struct heap_amount lost = scan->change.after.result.lost;
    /* A stale pointer that is overwritten uncovers a small block or two that were lost long ago. */
    return !before->is_partial && (lost.blocks >= before->lost.blocks + MANY_OLDER_LOSSES ||
                                   (lost.blocks >= before->lost.blocks + LOSSES_AFTER_ATTACH &&
                                    lost.bytes >= before->lost.bytes + UNCOVERED_BYTES));
}

bool scans_show_growth(const struct scan_summary *scan)
{
    const struct scan_change *change = &scan->change;
    const struct scan_result *after = &change->after.result;
    if (change_interval(change) == 0)
        return false;
    double outside = change_of_private_memory(change) - change_of(change, after->free_per_second);
    return scans_show_losses(scan) || change_of(change, after->in_use_per_second) >= LARGE_BYTES ||
           (change->outlasts_trace && outside >= UNEXPLAINED_RSS);
}

nanoseconds time_of_batch(const struct scan_summary *scan, const struct finding *finding)
{
    const struct reach *reach = &finding->reach;
    /* Without a walk, all that a holder is seen to have is new. */
    if (finding->verdict != VERDICT_LEAK || reach->keeps_losing || !reach->holder ||
        scan->merged.result.is_traced_only)
        return 0;
    double seconds = (double)reach->holder->amount.bytes / finding->bytes_per_second;
    return seconds > 0 && seconds <= BATCH_AGE_SHARE * to_seconds(reach->age)
               ? (nanoseconds)(seconds * SECOND)
               : 0;
}
