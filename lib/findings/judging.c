#include "findings/judging.h"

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
};

struct judged_rows {
    const struct judging *judging;
    const site_row_array *rows;
    const uint32_t *row_of_member;
    struct site_survey *surveys; /* by row */
};

/* NULL if the block counts for none of the rows. */
static struct site_survey *survey_of(const struct judged_rows *judged, const struct block *block)
{
    uint32_t index = findings_member_of(judged->judging->findings, block)->member;
    index = judged->row_of_member ? judged->row_of_member[index] : index;
    return index == NO_ID ? NULL : &judged->surveys[index];
}

struct judging judging_for(const struct findings *findings, const struct ledger *ledger,
                           uint64_t cycles)
{
    return (struct judging){
        findings, ledger,
        (struct circumstances){
            .activity = &ledger->activity,
            .marks = findings->marks,
            .cycles = cycles,
            .from = findings->window.from,
            .to = findings->window.to,
            .doubtful_frees = findings->trace.doubtful_frees,
            .has_times = findings->trace.has_times,
            .saw_start = findings->trace.saw_start && findings->window.from == 0,
        }};
}

static void count_survivor(const struct judged_rows *judged, const struct heap *heap,
                           const struct block *block)
{
    const struct judging *judging = judged->judging;
    struct site_survey *survey = survey_of(judged, block);
    if (!survey)
        return;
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

static void survey_sites(const struct judged_rows *judged)
{
    const struct judging *judging = judged->judging;
    for (size_t row = 0; row < judged->rows->count; row++) {
        struct site_survey *survey = &judged->surveys[row];
        survey->evidence.site = judged->rows->items[row]->site;
        survey->evidence.is_pool = judged->rows->items[row]->pooled_with > 0;
        survey->first_birth = survey->first_old = UINT64_MAX;
        survey->has_horizon = verdict_horizon(survey->evidence.site,
                                              judging->circumstances.activity, &survey->horizon);
    }
    FOR_EACH_UNFREED(block, heap, judging->findings)
        count_survivor(judged, *heap, block);
}

static void add_birth(const struct judged_rows *judged, const struct block *block)
{
    const struct site_survey *survey = survey_of(judged, block);
    if (!survey || !survey->curve)
        return;
    nanoseconds clock = activity_clock(judged->judging->circumstances.activity, block->time);
    if (clock > survey->horizon)
        return;
    nanoseconds width = (survey->last_old - survey->first_old) / CURVE_RISES + 1;
    struct rise *rise = &survey->curve->rises[(clock - survey->first_old) / width];
    rise->first = rise->gain.blocks++ == 0 ? block->time : MIN(rise->first, block->time);
    rise->last = MAX(rise->last, block->time);
    rise->gain.bytes += findings_amount_of(judged->judging->findings, block).bytes;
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

static void judge_row(const struct judged_rows *judged, size_t index)
{
    struct site_survey *survey = &judged->surveys[index];
    struct site_row *row = judged->rows->items[index];
    struct curve curve = survey->curve ? *survey->curve : empty_curve(survey);
    if (!survey->curve && survey->old_count > 0)
        curve.rises[0] = (struct rise){survey->first_birth, survey->last_birth, row->site->held};
    close_up(&curve);

    struct site site = *row->site;
    site.history = site_history_while_alive(row->site);
    struct evidence evidence = survey->evidence;
    evidence.site = &site;
    evidence.survivors = survey->has_horizon ? &curve : NULL;
    row->judgement = verdict_judge(&evidence, &judged->judging->circumstances);
    row->verdict = verdict_of(row->judgement.reason);
    row->first_birth = survey->first_birth;
    row->last_birth = survey->last_birth;
    row->processes = evidence.processes;
    survey->curve = NULL;
}

static void judge_in_batches(const struct judged_rows *judged)
{
    size_t count = judged->rows->count;
    AUTO_FREE struct curve *curves = must_resize(NULL, MIN(count, BATCH) + 1, sizeof *curves);
    for (size_t first = 0, end = 0; first < count; first = end) {
        size_t used = 0;
        for (; end < count && used < BATCH; end++) {
            struct site_survey *survey = &judged->surveys[end];
            if (is_curve_known(survey))
                continue;
            survey->curve = &curves[used++];
            *survey->curve = empty_curve(survey);
        }
        if (used > 0)
            FOR_EACH_UNFREED(block, heap, judged->judging->findings)
                add_birth(judged, block);
        for (size_t row = first; row < end; row++)
            judge_row(judged, row);
    }
}

void judge_rows(const struct judging *judging, const site_row_array *rows,
                const uint32_t *row_of_member)
{
    AUTO_FREE struct site_survey *surveys = must_alloc(rows->count + 1, sizeof *surveys);
    struct judged_rows judged = {judging, rows, row_of_member, surveys};
    survey_sites(&judged);
    judge_in_batches(&judged);
}
