#include "findings/judging.h"

#include "findings/growth.h"
#include "findings/runtime.h"
#include "findings/verdict/rhythm.h"

#include <math.h>

enum {
    BATCH = 8192, /* curves are large, so only this many exist at once */
};

/* What one look at the live blocks tells of a site. */
struct census {
    struct evidence evidence;
    bool has_horizon;
    nanoseconds horizon;
    nanoseconds first_birth, last_birth;
    nanoseconds first_old, last_old; /* on the active clock */
    uint64_t old_count;
    uint64_t lineage_size;
    const struct heap *heap; /* the latest in which it was seen */
    nanoseconds first_in_heap, last_in_heap;

    struct curve *curve;
    struct beats *beats;
};

struct court {
    struct findings *findings;
    struct circumstances circumstances;
    struct census *censuses; /* by row */
};

#define FOR_EACH_SURVIVOR(block, heap, court)               \
    ARRAY_FOR_EACH(heap, &(court)->findings->ledger->heaps) \
        HEAP_FOR_EACH_BLOCK(block, *(heap))

static struct census *census_of(const struct court *court, const struct block *block)
{
    return &court->censuses[court->findings->row_of_stack.items[block->site]];
}

uint64_t doubtful_frees(const struct findings *findings)
{
    return MAX(replay_lost_releases(findings->replay), findings->ledger->totals.missed_frees);
}

static struct circumstances find_circumstances(const struct findings *findings)
{
    const struct replay *replay = findings->replay;
    const struct ledger *ledger = findings->ledger;
    bool saw_all = replay->trace.lost == 0 && ledger->totals.untracked_allocations == 0;
    return (struct circumstances){
        .activity = &ledger->activity,
        .older_frees = saw_all ? &ledger->older_frees : NULL,
        .doubtful_frees = doubtful_frees(findings),
        .has_times = replay->trace.has_times,
        .saw_start = replay->saw_start && replay->options.filter.from == 0,
    };
}

static void count_survivor(const struct court *court, const struct heap *heap,
                           const struct block *block)
{
    struct census *census = census_of(court, block);
    struct evidence *evidence = &census->evidence;
    if (census->heap != heap) {
        census->heap = heap;
        census->first_in_heap = census->last_in_heap = block->time;
        evidence->processes++;
    }
    census->first_in_heap = MIN(census->first_in_heap, block->time);
    census->last_in_heap = MAX(census->last_in_heap, block->time);
    census->first_birth = MIN(census->first_birth, block->time);
    census->last_birth = MAX(census->last_birth, block->time);
    evidence->births = census->last_birth - census->first_birth;
    evidence->births_in_one_process =
        MAX(evidence->births_in_one_process, census->last_in_heap - census->first_in_heap);

    nanoseconds clock = activity_clock(court->circumstances.activity, block->time);
    if (census->has_horizon && clock <= census->horizon) {
        census->first_old = MIN(census->first_old, clock);
        census->last_old = MAX(census->last_old, clock);
        census->old_count++;
    }
    if (block->size > census->lineage_size) {
        const struct history *lineage = lineages_find(&court->findings->ledger->lineages, block);
        evidence->lineage = lineage ?: evidence->lineage;
        census->lineage_size = lineage ? block->size : census->lineage_size;
    }
}

static void take_census(const struct court *court)
{
    for (size_t row = 0; row < court->findings->sites.count; row++) {
        struct census *census = &court->censuses[row];
        census->evidence.site = court->findings->sites.items[row].site;
        census->first_birth = census->first_old = UINT64_MAX;
        census->has_horizon =
            verdict_horizon(census->evidence.site, court->circumstances.activity, &census->horizon);
    }
    FOR_EACH_SURVIVOR(block, heap, court)
    count_survivor(court, *heap, block);
}

static void add_birth(const struct court *court, const struct block *block)
{
    const struct census *census = census_of(court, block);
    if (!census->curve)
        return;
    nanoseconds clock = activity_clock(court->circumstances.activity, block->time);
    if (clock > census->horizon)
        return;
    nanoseconds width = (census->last_old - census->first_old) / CURVE_RISES + 1;
    struct rise *rise = &census->curve->rises[(clock - census->first_old) / width];
    rise->first = rise->gain.blocks++ == 0 ? block->time : MIN(rise->first, block->time);
    rise->last = MAX(rise->last, block->time);
    rise->gain.bytes += block->size;
}

static void close_up(struct curve *curve)
{
    for (size_t i = 0; i < CURVE_RISES; i++)
        if (curve->rises[i].gain.blocks > 0)
            curve->rises[curve->count++] = curve->rises[i];
}

static struct curve empty_curve(const struct census *census)
{
    return (struct curve){.counts_blocks = true, .horizon = census->horizon};
}

/* Most sites hold one block, and the census knows all about that. */
static bool is_curve_known(const struct census *census)
{
    return census->old_count == 0 || census->evidence.site->held.blocks == 1;
}

static void judge_row(const struct court *court, size_t index)
{
    struct census *census = &court->censuses[index];
    struct site_row *row = &court->findings->sites.items[index];
    struct curve curve = census->curve ? *census->curve : empty_curve(census);
    if (!census->curve && census->old_count > 0)
        curve.rises[0] = (struct rise){census->first_birth, census->last_birth, row->site->held};
    close_up(&curve);

    struct evidence evidence = census->evidence;
    evidence.survivors = census->has_horizon ? &curve : NULL;
    row->judgement = verdict_judge(&evidence, &court->circumstances);
    row->first_birth = census->first_birth;
    row->last_birth = census->last_birth;
    row->processes = evidence.processes;
    census->curve = NULL;
}

static void judge_in_batches(const struct court *court)
{
    size_t count = court->findings->sites.count;
    AUTO_FREE struct curve *curves = must_resize(NULL, MIN(count, BATCH) + 1, sizeof *curves);
    for (size_t first = 0, end = 0; first < count; first = end) {
        size_t used = 0;
        for (; end < count && used < BATCH; end++) {
            struct census *census = &court->censuses[end];
            if (is_curve_known(census))
                continue;
            census->curve = &curves[used++];
            *census->curve = empty_curve(census);
        }
        if (used > 0)
            FOR_EACH_SURVIVOR(block, heap, court)
        add_birth(court, block);
        for (size_t row = first; row < end; row++)
            judge_row(court, row);
    }
}

static bool is_leak(const struct site_row *row)
{
    return verdict_of(row->judgement.reason) == VERDICT_LEAK;
}

static bool piles_up(const struct site_row *row)
{
    return is_leak(row) && row->judgement.reason != REASON_BLOCK_GROWS;
}

/* An entry of a cache is often several blocks, from several sites. */
static void doubt_together(const struct court *court)
{
    uint64_t blocks = 0;
    nanoseconds start = UINT64_MAX;
    ARRAY_FOR_EACH(row, &court->findings->sites) {
        if (piles_up(row) || row->judgement.reason == REASON_REPLACING) {
            blocks += row->site->held.blocks;
            start = MIN(start, row->site->history.first_time);
        }
    }
    if (verdict_is_replacing(&court->circumstances, start, blocks))
        ARRAY_FOR_EACH(row, &court->findings->sites)
            if (piles_up(row))
                row->judgement.reason = REASON_REPLACING;
}

static void find_periods(const struct court *court)
{
    struct site_row *rows = court->findings->sites.items;
    size_t count = court->findings->sites.count;
    size_t found = 0;
    for (size_t i = 0; i < count; i++) {
        rows[i].period = NAN;
        if (!piles_up(&rows[i]))
            continue;
        const struct climb *climb = &rows[i].judgement.climb;
        court->censuses[i].beats = must_alloc(1, sizeof(struct beats));
        beats_init(court->censuses[i].beats, climb->start, climb->stop, rows[i].site->held.blocks);
        found++;
    }
    if (found == 0)
        return;
    FOR_EACH_SURVIVOR(block, heap, court)
    if (census_of(court, block)->beats)
        beats_add(census_of(court, block)->beats, block->time);
    for (size_t i = 0; i < count; i++) {
        AUTO_FREE struct beats *beats = court->censuses[i].beats;
        if (beats) {
            rows[i].period = beats_period(beats);
            beats_deinit(beats);
        }
    }
}

/* A runtime's block that does pile up, such as the buffer of each file left open, is a leak. */
static void label_runtime(struct findings *findings, struct site_row *row)
{
    enum reason reason = row->judgement.reason;
    bool may_be_permanent = verdict_of(reason) == VERDICT_ONE_OFF ||
                            (verdict_of(reason) != VERDICT_LEAK && row->site->held.blocks < 4);
    if (may_be_permanent && findings->resource == findings->replay->heap)
        row->runtime = runtime_label(findings->symbolizer, row->stack, row->largest);
    if (row->runtime && (reason == REASON_TOO_FEW || reason == REASON_TOO_RECENT))
        row->judgement.reason = REASON_RUNTIME;
}

void judge_sites(struct findings *findings, uint64_t cycles)
{
    AUTO_FREE struct census *censuses = must_alloc(findings->sites.count + 1, sizeof *censuses);
    struct court court = {findings, find_circumstances(findings), censuses};
    take_census(&court);
    judge_in_batches(&court);
    doubt_together(&court);
    find_periods(&court);
    ARRAY_FOR_EACH(row, &findings->sites) {
        label_runtime(findings, row);
        row->verdict = verdict_of(row->judgement.reason);
    }
    measure_growth(findings, cycles);
}
