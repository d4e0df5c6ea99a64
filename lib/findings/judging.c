#include "findings/judging.h"

#include "findings/runtime.h"
#include "findings/verdict/rhythm.h"
#include "findings/verdict/thresholds.h"

#include <math.h>

enum {
    BATCH = 8192, /* curves are large, so only this many exist at once */
};

/* What one look at the live blocks tells of a site. */
struct site_survey {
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
    struct rhythm *rhythm;
};

struct judging {
    const struct ledger *ledger;
    struct findings *findings;
    struct circumstances circumstances;
    struct site_survey *surveys; /* by row */
};

static struct site_survey *survey_of(const struct judging *judging, const struct block *block)
{
    return &judging->surveys[judging->findings->row_of_stack.items[block->site]];
}

static struct circumstances find_circumstances(const struct findings *findings,
                                               const struct ledger *ledger)
{
    bool saw_all = findings->trace.lost == 0 && findings->totals.untracked_allocations == 0;
    return (struct circumstances){
        .activity = &ledger->activity,
        .older_frees = saw_all ? &ledger->older_frees : NULL,
        .doubtful_frees = findings->trace.doubtful_frees,
        .has_times = findings->trace.has_times,
        .saw_start = findings->trace.saw_start && findings->window.from == 0,
    };
}

static void count_survivor(const struct judging *judging, const struct heap *heap,
                           const struct block *block)
{
    struct site_survey *survey = survey_of(judging, block);
    struct evidence *evidence = &survey->evidence;
    if (survey->heap != heap) {
        survey->heap = heap;
        survey->first_in_heap = survey->last_in_heap = block->time;
        evidence->processes++;
    }
    survey->first_in_heap = MIN(survey->first_in_heap, block->time);
    survey->last_in_heap = MAX(survey->last_in_heap, block->time);
    survey->first_birth = MIN(survey->first_birth, block->time);
    survey->last_birth = MAX(survey->last_birth, block->time);
    evidence->births = survey->last_birth - survey->first_birth;
    evidence->births_in_one_process =
        MAX(evidence->births_in_one_process, survey->last_in_heap - survey->first_in_heap);

    nanoseconds clock = activity_clock(judging->circumstances.activity, block->time);
    if (survey->has_horizon && clock <= survey->horizon) {
        survey->first_old = MIN(survey->first_old, clock);
        survey->last_old = MAX(survey->last_old, clock);
        survey->old_count++;
    }
    if (block->size > survey->lineage_size) {
        const struct history *lineage = lineages_find(&judging->ledger->lineages, block);
        evidence->lineage = lineage ?: evidence->lineage;
        survey->lineage_size = lineage ? block->size : survey->lineage_size;
    }
}

static void survey_sites(const struct judging *judging)
{
    for (size_t row = 0; row < judging->findings->sites.count; row++) {
        struct site_survey *survey = &judging->surveys[row];
        survey->evidence.site = judging->findings->sites.items[row].site;
        survey->first_birth = survey->first_old = UINT64_MAX;
        survey->has_horizon = verdict_horizon(survey->evidence.site,
                                              judging->circumstances.activity, &survey->horizon);
    }
    FOR_EACH_UNFREED(block, heap, judging->findings)
        count_survivor(judging, *heap, block);
}

static void add_birth(const struct judging *judging, const struct block *block)
{
    const struct site_survey *survey = survey_of(judging, block);
    if (!survey->curve)
        return;
    nanoseconds clock = activity_clock(judging->circumstances.activity, block->time);
    if (clock > survey->horizon)
        return;
    nanoseconds width = (survey->last_old - survey->first_old) / CURVE_RISES + 1;
    struct rise *rise = &survey->curve->rises[(clock - survey->first_old) / width];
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

static struct curve empty_curve(const struct site_survey *survey)
{
    return (struct curve){.counts_blocks = true, .horizon = survey->horizon};
}

/* Most sites hold one block, and the survey knows all about that. */
static bool is_curve_known(const struct site_survey *survey)
{
    return survey->old_count == 0 || survey->evidence.site->held.blocks == 1;
}

static void judge_row(const struct judging *judging, size_t index)
{
    struct site_survey *survey = &judging->surveys[index];
    struct site_row *row = &judging->findings->sites.items[index];
    struct curve curve = survey->curve ? *survey->curve : empty_curve(survey);
    if (!survey->curve && survey->old_count > 0)
        curve.rises[0] = (struct rise){survey->first_birth, survey->last_birth, row->site->held};
    close_up(&curve);

    struct evidence evidence = survey->evidence;
    evidence.survivors = survey->has_horizon ? &curve : NULL;
    row->judgement = verdict_judge(&evidence, &judging->circumstances);
    row->first_birth = survey->first_birth;
    row->last_birth = survey->last_birth;
    row->processes = evidence.processes;
    survey->curve = NULL;
}

static void judge_in_batches(const struct judging *judging)
{
    size_t count = judging->findings->sites.count;
    AUTO_FREE struct curve *curves = must_resize(NULL, MIN(count, BATCH) + 1, sizeof *curves);
    for (size_t first = 0, end = 0; first < count; first = end) {
        size_t used = 0;
        for (; end < count && used < BATCH; end++) {
            struct site_survey *survey = &judging->surveys[end];
            if (is_curve_known(survey))
                continue;
            survey->curve = &curves[used++];
            *survey->curve = empty_curve(survey);
        }
        if (used > 0)
            FOR_EACH_UNFREED(block, heap, judging->findings)
                add_birth(judging, block);
        for (size_t row = first; row < end; row++)
            judge_row(judging, row);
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

/* An entry of a cache is often several blocks, from several sites. Only their sum then matches the
 * older blocks that are freed. */
static void check_for_joint_replacement(const struct judging *judging)
{
    uint64_t blocks = 0;
    nanoseconds start = UINT64_MAX;
    ARRAY_FOR_EACH(row, &judging->findings->sites) {
        if (piles_up(row) || row->judgement.reason == REASON_REPLACING) {
            blocks += row->site->held.blocks;
            start = MIN(start, row->site->history.first_time);
        }
    }
    if (verdict_is_replacing(&judging->circumstances, start, blocks))
        ARRAY_FOR_EACH(row, &judging->findings->sites)
            if (piles_up(row))
                row->judgement.reason = REASON_REPLACING;
}

static void find_periods(const struct judging *judging)
{
    struct site_row *rows = judging->findings->sites.items;
    size_t count = judging->findings->sites.count;
    size_t found = 0;
    for (size_t i = 0; i < count; i++) {
        rows[i].period = NAN;
        if (!piles_up(&rows[i]))
            continue;
        const struct climb *climb = &rows[i].judgement.climb;
        judging->surveys[i].rhythm = must_alloc(1, sizeof(struct rhythm));
        rhythm_init(judging->surveys[i].rhythm, climb->start, climb->stop,
                    rows[i].site->held.blocks);
        found++;
    }
    if (found == 0)
        return;
    FOR_EACH_UNFREED(block, heap, judging->findings)
        if (survey_of(judging, block)->rhythm)
            rhythm_add(survey_of(judging, block)->rhythm, block->time);
    for (size_t i = 0; i < count; i++) {
        AUTO_FREE struct rhythm *rhythm = judging->surveys[i].rhythm;
        if (rhythm) {
            rows[i].period = rhythm_period(rhythm);
            rhythm_deinit(rhythm);
        }
    }
}

/* A runtime's block that does pile up, such as the buffer of each file left open, is a leak. */
static void label_runtime(struct findings *findings, struct site_row *row)
{
    enum reason reason = row->judgement.reason;
    bool may_be_permanent =
        verdict_of(reason) == VERDICT_ONE_OFF ||
        (verdict_of(reason) != VERDICT_LEAK && row->site->held.blocks < FEW_BLOCKS);
    if (may_be_permanent && findings->resource.is_heap)
        row->runtime = runtime_label(findings->symbolizer, row->stack, row->largest);
    if (row->runtime && (reason == REASON_TOO_FEW || reason == REASON_TOO_RECENT))
        row->judgement.reason = REASON_RUNTIME;
}

void judge_sites(struct findings *findings, const struct ledger *ledger)
{
    AUTO_FREE struct site_survey *surveys = must_alloc(findings->sites.count + 1, sizeof *surveys);
    struct judging judging = {ledger, findings, find_circumstances(findings, ledger), surveys};
    survey_sites(&judging);
    judge_in_batches(&judging);
    check_for_joint_replacement(&judging);
    find_periods(&judging);
    ARRAY_FOR_EACH(row, &findings->sites) {
        label_runtime(findings, row);
        row->verdict = verdict_of(row->judgement.reason);
    }
}
