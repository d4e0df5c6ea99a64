#include "findings/sampled/samples.h"

#include "findings/verdict/thresholds.h"
#include "replay/replay.h"

struct ledger count_samples(struct findings *findings, const struct ledger *ledger)
{
    struct ledger judged = *ledger;
    judged.sites = (__typeof__(judged.sites)){0};
    ARRAY_APPEND(&judged.sites, ledger->sites.items, ledger->sites.count);
    ARRAY_FOR_EACH(row, &findings->sites)
        judged.sites.items[row->stack] = *row->site;
    ARRAY_FOR_EACH(site, &judged.sites) {
        if (site->allocations > 0) /* keeps the mean size */
            site->allocated_bytes = site->allocated_bytes / site->allocations * site->samples;
        site->allocations = site->samples;
        site->frees = site->freed_samples;
        site->held.blocks = site->ended.blocks = 0;
    }
    FOR_EACH_UNFREED(block, heap, findings) {
        judged.sites.items[block->site].held.blocks++;
        judged.sites.items[block->site].ended.blocks += (*heap)->is_ended_child;
    }
    ARRAY_FOR_EACH(row, &findings->sites)
        row->site = &judged.sites.items[row->stack];
    return judged;
}

void estimate_members(struct findings *findings)
{
    FOR_EACH_UNFREED(block, heap, findings) {
        uint64_t interval = findings->trace.sampling.interval;
        struct site_row *member = findings_member_of(findings, block);
        estimate_add_block(&member->estimate, interval, block->size);
        if (member->is_part)
            estimate_add_block(&findings_site_of(findings, block)->estimate, interval, block->size);
    }
}

/* A steady leak, too, may happen to have no sample for a while. */
static bool may_rest_by_chance(const struct findings *findings, const struct site_row *row,
                               uint64_t samples)
{
    const struct activity *activity = findings->activity;
    double growing = (double)activity_clock(activity, row->judgement.climb.stop);
    return samples < AMPLE_SAMPLES &&
           pow(growing / (double)activity_length(activity), (double)samples) > RESTING_CHANCE;
}

/* A site that frees thousands of samples and keeps two old ones may be leaking megabytes. */
static bool rests_on_too_few(const struct findings *findings, const struct site_row *row,
                             const struct estimate *pool)
{
    if (estimate_is_nearly_exact(pool) || row->runtime || row->judgement.reason == REASON_NO_TIMES)
        return false;
    if (pool->samples >= FEW_SAMPLES)
        return row->judgement.reason == REASON_TOO_FEW ||
               (row->judgement.reason == REASON_FILLED &&
                may_rest_by_chance(findings, row, pool->samples));
    return row->site->frees < FEW_SAMPLES || row->verdict == VERDICT_LEAK ||
           site_row_has_old_survivor(row, findings->activity);
}

/* Leaked blocks need not be touched, and an allocator may reserve more than it needs. */
static double measure_memory_growth(const struct replay *replay)
{
    if (replay->saw_start || replay->rss.points.count < 2)
        return NAN;
    double resident = (double)replay->total_rss.bytes - (double)replay->total_rss.blocks;
    return fmax(fmax(resident, replay->extent_growth), 0);
}

/* The frees of older blocks are not sampled, so a full cache that replaces them looks like a leak.
 * But it takes no more memory. */
static bool outgrows_memory(const struct findings *findings, const struct estimate *pool,
                            uint64_t living_bytes)
{
    uint64_t least = estimate_interval(pool, (uint64_t)(pool->seen + pool->others)).low;
    return (double)MIN(least, living_bytes) >
           OUTGROWN_FACTOR * findings->growth.memory_bytes + STEP_BYTES;
}

void allow_for_sampling(struct findings *findings, const struct replay *replay)
{
    findings->growth.memory_bytes = measure_memory_growth(replay);
    struct pool_sum {
        struct estimate estimate;
        uint64_t living_bytes;
    };
    AUTO_FREE struct pool_sum *pools = must_alloc(findings->members.count + 1, sizeof *pools);
    ARRAY_FOR_EACH(row, &findings->members) {
        estimate_add(&pools[(*row)->pool].estimate, &(*row)->estimate);
        pools[(*row)->pool].living_bytes += (*row)->site->held.bytes - (*row)->site->ended.bytes;
    }
    ARRAY_FOR_EACH(row, &findings->members) {
        const struct pool_sum *pool = &pools[(*row)->pool];
        if (findings->trace.sampling.interval > 0 &&
            rests_on_too_few(findings, *row, &pool->estimate))
            site_row_note(*row, SIGN_FEW_SAMPLES);
        else if ((*row)->verdict == VERDICT_LEAK &&
                 outgrows_memory(findings, &pool->estimate, pool->living_bytes))
            site_row_note(*row, SIGN_MEMORY_IS_LEVEL);
    }
}

static void scale(uint64_t *amount, double factor)
{
    *amount = (uint64_t)fmin(round((double)*amount * factor), 0x1p62);
}

/* Only what the samples cannot account for, even at their most, is surely older. */
static void take_out_unsampled(struct reach *reach, const struct estimate *estimate, uint64_t bytes)
{
    double most = (double)estimate_interval(estimate, bytes).high - estimate->seen;
    double older = (double)reach->older.bytes;
    double share = older > SURELY_OLDER_FACTOR * most ? 1 - estimate->others / older : 0;
    scale(&reach->older.bytes, share);
    scale(&reach->older.blocks, share);
    scale(&reach->older_lost.bytes, share);
    scale(&reach->older_lost.blocks, share);
}

void weigh_reach(struct findings *findings)
{
    ARRAY_FOR_EACH(member, &findings->members) {
        struct site_row *row = *member;
        struct reach *reach = &row->reach;
        double weight = (double)row->site->held.bytes / fmax(row->estimate.seen, 1);
        uint64_t lost_samples = reach->lost.bytes;
        scale(&reach->tested.bytes, weight);
        scale(&reach->lost.bytes, weight);
        scale(&reach->with_holder.bytes, weight);
        take_out_unsampled(reach, &row->estimate, row->site->held.bytes);
        /* A walk has seen them all. */
        if (findings->scan.closing.result.is_traced_only)
            findings->scan.lost.bytes += reach->lost.bytes - lost_samples;
    }
}

static void restore_parts(struct findings *findings)
{
    ARRAY_FOR_EACH(row, &findings->sites)
        if (row->split)
            row->split->sites[PART_KEPT].held.blocks = row->split->sites[PART_KEPT].ended.blocks =
                0;
    FOR_EACH_UNFREED(block, heap, findings) {
        struct site_split *split = findings_site_of(findings, block)->split;
        if (!split || findings_member_of(findings, block) != &split->rows[PART_KEPT])
            continue;
        uint64_t blocks = findings_amount_of(findings, block).blocks;
        split->sites[PART_KEPT].held.blocks += blocks;
        split->sites[PART_KEPT].ended.blocks += (*heap)->is_ended_child ? blocks : 0;
    }
    ARRAY_FOR_EACH(row, &findings->sites)
        if (row->split)
            share_out_counts(row->site, row->split);
}

void restore_counts(struct findings *findings, const struct ledger *ledger)
{
    ARRAY_FOR_EACH(row, &findings->sites)
        row->site = row->unsuppressed ?: &ledger->sites.items[row->stack];
    restore_parts(findings);
    ARRAY_FOR_EACH(finding, &findings->list) {
        struct finding sum = {0};
        for (size_t i = 0; i < finding->member_count; i++)
            finding_add(&sum, finding->members[i]);
        finding->held = sum.held;
        finding->ended = sum.ended;
        finding->allocations = sum.allocations;
        finding->frees = sum.frees;
    }
}
