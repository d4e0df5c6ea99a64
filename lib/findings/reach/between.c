/* Two figures must agree: the gain of a site's holder, and that of all held blocks of its sizes.
 * The first may get other blocks in another scan, and the second is shared with other sites. */
#include "findings/reach/between.h"

#include "findings/growth.h"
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

static double gain_in_sizes_of(const size_gains *gains, const struct site_row *row)
{
    return gain_up_to(gains, MAX(largest_usable_size(row->largest), row->reach.largest_usable)) -
           (row->smallest > 0 ? gain_up_to(gains, row->smallest - 1) : 0);
}

static void count_blocks(const struct findings *findings, const struct heap *heap,
                         struct pool_bytes *pools)
{
    const struct scan_sum *before = &findings->scan.change.before;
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
        row->reach.age = MIN(row->reach.age ?: UINT64_MAX, first->age);
    }
}

/* By how much the site's kind of block has grown, at the least and at the most. */
struct bounds {
    double least, most;
    bool has_as_many; /* its holder has no more blocks than before, and no fewer */
};

static const struct gain *gain_of_holder(const struct scan_summary *scan, const struct reach *reach)
{
    const struct gain *gains = scan->gains.of[SCAN_HOLDERS];
    return gains && reach->holder ? &gains[reach->holder - scan->closing.result.holders.items]
                                  : NULL;
}

static struct bounds bound_gain(const struct scan_summary *scan, const size_gains *gains,
                                const struct site_row *row)
{
    const struct gain *holder = gain_of_holder(scan, &row->reach);
    double by_size = scan->change.before.result.is_traced_only
                         ? change_of_private_memory(&scan->change)
                         : gain_in_sizes_of(gains, row);
    if (!holder)
        return (struct bounds){by_size, by_size, false};
    /* Blocks of one size may be taking the place of others. */
    const bool has_as_many = fabs(holder->blocks) <= MINOR_SHARE * (double)row->site->held.blocks;
    const double by_all_sizes = gain_up_to(gains, UINT64_MAX);
    if (fabs(by_all_sizes) < fabs(by_size) || (has_as_many && by_all_sizes < by_size))
        by_size = by_all_sizes;
    return (struct bounds){fmin(by_size, holder->bytes), fmax(by_size, holder->bytes), has_as_many};
}

/* A great fall acquits only what replaces blocks one for one, since it could hide a small leak. */
static bool is_level(struct bounds bounds, double below, double above)
{
    return (bounds.least >= -below || bounds.has_as_many) && bounds.most <= above;
}

/* The scans enclose the trace and no more, so `gained` is all that they could show. A queue gains
 * only a part of that. */
static void judge_by_enclosing_scans(struct site_row *row, struct bounds bounds, double gained,
                                     bool memory_rises)
{
    const double noise = (row->verdict == VERDICT_LEAK ? MINOR_SHARE : LEVEL_SHARE) * gained;
    const bool is_backlog = memory_rises && bounds.least >= LARGE_BYTES;
    const bool is_all_kept =
        bounds.least >= (1 - LEVEL_SHARE) * gained && bounds.most <= (1 + LEVEL_SHARE) * gained;
    if (is_level(bounds, noise, noise) && !is_backlog)
        site_row_note(row, SIGN_LEVEL_BETWEEN_SCANS);
    else if (row->judgement.reason == REASON_REPLACING &&
             row->judgement.climb.shape == SHAPE_GROWING && (is_all_kept || is_backlog))
        site_row_note(row, SIGN_GROWS_BETWEEN_SCANS);
}

/* A leak would have gone on to gain `expected`, and the kernel would have seen it. But resident
 * memory alone acquits nothing, since an allocator may have had that much to spare. */
static void judge_by_later_scan(const struct findings *findings, struct site_row *row,
                                struct bounds bounds, double gained, double expected)
{
    const struct memory_trend *trend = &findings->conclusion.account.trend;
    const bool is_walked = !findings->scan.change.before.result.is_traced_only;
    const double noise = LEVEL_SHARE * expected;
    const bool is_saw_tooth = trend->swings && trend->direction == DIRECTION_LEVEL &&
                              bounds.most >= STEP_BYTES && bounds.most <= trend->hidden;
    if (is_walked && row->verdict == VERDICT_UNDECIDED && row->site->frees == 0 &&
        trend->direction == DIRECTION_RISING && bounds.least >= fmax(LARGE_BYTES, 2 * gained)) {
        call_it_a_leak(findings, row, row->site->held, SIGN_GROWS_BETWEEN_SCANS);
        return;
    }
    if (!is_saw_tooth && (bounds.most > noise || (!is_walked && expected < STEP_BYTES)))
        return;
    if (is_saw_tooth || (is_walked && is_level(bounds, noise, STALLED_FACTOR * gained)))
        site_row_note(row, SIGN_LEVEL_BETWEEN_SCANS);
    else if (row->verdict == VERDICT_LEAK)
        site_row_note(row, SIGN_UNCONFIRMED);
}

/* A leak would have begun earlier in the life of its process. */
static bool has_young_holder(const struct scan_summary *scan, const struct site_row *row)
{
    const struct gain *gain = gain_of_holder(scan, &row->reach);
    return gain && gain->bytes > 0 &&
           (double)row->reach.holder->amount.bytes / per_second(&scan->gains, gain->bytes) <=
               BATCH_AGE_SHARE * to_seconds(row->reach.age);
}

static void judge_row(const struct findings *findings, const size_gains *gains,
                      struct site_row *row, double gained)
{
    const struct scan_summary *scan = &findings->scan;
    const struct bounds bounds = bound_gain(scan, gains, row);
    const struct gain *gain = gain_of_holder(scan, &row->reach);
    const double stretch =
        (double)change_interval(&scan->change) / (double)MAX(findings->trace.duration, 1);
    row->reach.most_gained = fmax(bounds.most, 0);
    row->reach.adds_to_long_past =
        gain && row->site->frees == 0 && adds_to_long_past(row->reach.holder->amount, gain);
    if (scan->change.outlasts_trace)
        judge_by_later_scan(findings, row, bounds, gained, stretch * gained);
    else if (!scan->change.before.result.is_traced_only)
        judge_by_enclosing_scans(row, bounds, gained,
                                 findings->conclusion.account.trend.direction == DIRECTION_RISING);
    /* A small cache or pool takes its time to fill, and the kernel would not see it. */
    if (row->verdict == VERDICT_LEAK && gain &&
        MIN(row->reach.holder->amount.bytes, row->reach.older.bytes + (uint64_t)gained) <
            SMALL_HOLDER_BYTES &&
        per_second(&scan->gains, bounds.most) < SMALL_HOLDER_RATE)
        site_row_note(row, SIGN_SMALL_HOLDER);
    else if (row->verdict == VERDICT_LEAK && has_young_holder(scan, row))
        site_row_note(row, SIGN_YOUNG_HOLDER);
}

void judge_between_scans(struct findings *findings)
{
    if (change_interval(&findings->scan.change) == 0)
        return;
    AUTO_FREE size_gains gains = list_size_gains(&findings->scan.change);
    AUTO_FREE struct pool_bytes *pools = must_alloc(findings->members.count + 1, sizeof *pools);
    ARRAY_FOR_EACH(heap, findings->heaps)
        count_blocks(findings, *heap, pools);
    ARRAY_FOR_EACH(member, &findings->members) {
        struct site_row *row = *member;
        const struct pool_bytes bytes = pools[row->pool];
        row->reach.is_compared =
            bytes.compared > 0 && (double)bytes.compared >= COMPARED_SHARE * (double)bytes.held;
        if ((row->verdict == VERDICT_LEAK || row->verdict == VERDICT_UNDECIDED) &&
            row->reach.is_compared && row->reach.lost.blocks == 0 && row->reach.tested.blocks > 0)
            judge_row(findings, &gains, row, (double)bytes.compared);
    }
}
