#include "findings/cause/suspects.h"

#include "findings/growth.h"
#include "findings/verdict/thresholds.h"

static uint64_t large_amount(const struct findings *findings)
{
    return findings->resource.has_sizes ? LARGE_BYTES : LARGE_HANDLES;
}

static bool is_large(const struct findings *findings, const struct finding *finding)
{
    return finding->held.bytes - finding->ended.bytes >= large_amount(findings);
}

/* What happens once in a program's life seldom does so in the few seconds that we watch it. */
static bool may_recur(const struct findings *findings, const struct finding *finding)
{
    const struct site_row *row = finding->members[0];
    const struct activity *activity = findings->activity;
    nanoseconds quiet = activity_between(activity, row->last_birth, activity->last);
    nanoseconds gap =
        activity_between(activity, row->site->history.first_time, row->judgement.climb.start);
    bool has_recurred = (double)quiet < USUAL_GAP_FACTOR * (double)gap;
    bool was_attached = !findings->trace.saw_start &&
                        (findings->rss->points.count > 0 || findings->totals.unknown_frees > 0);
    return has_recurred || (was_attached && quiet < RARE_PERIOD);
}

static void reopen(struct findings *findings, struct finding *finding)
{
    for (size_t i = 0; i < finding->member_count; i++) {
        struct site_row *row = findings->members.items[finding->members[i]->member];
        site_row_note(row, SIGN_MAY_RECUR);
        measure_rates(findings, row);
    }
    judgement_note(&finding->judgement, SIGN_MAY_RECUR);
    finding->verdict = finding->members[0]->verdict;
    finding->bytes_per_second = finding->members[0]->bytes_per_second;
    finding->bytes_per_cycle = finding->members[0]->bytes_per_cycle;
}

static bool is_suspect(const struct findings *findings, const struct finding *finding)
{
    if (finding->ended.blocks == finding->held.blocks &&
        finding->held.bytes < large_amount(findings))
        return false;
    if (finding->judgement.signs & 1U << SIGN_SMALL_HOLDER)
        return false;
    switch (finding->judgement.reason) {
    case REASON_NO_TIMES:
    case REASON_ENDED:
        return false;
    case REASON_SHORT_PROCESSES: /* a hunt asks about the service, which outlives them */
        return change_interval(&findings->scan.change) == 0 ||
               2 * finding->ended.bytes < finding->held.bytes;
    case REASON_FEW_SAMPLES: /* a busy program always has a sample or two in flight */
        return finding->estimate.samples > 1 || finding->frees == 0;
    case REASON_ONE_BURST:
        return is_large(findings, finding) || finding->held.blocks >= FEW_SURVIVORS;
    case REASON_TOO_FEW:
    case REASON_TOO_RECENT:
        return is_large(findings, finding) || finding->judgement.climb.shape == SHAPE_GROWING ||
               finding->members[0]->reach.adds_to_long_past;
    default:
        return finding->verdict == VERDICT_UNDECIDED;
    }
}

void find_suspects(struct findings *findings)
{
    ARRAY_FOR_EACH(finding, &findings->list) {
        if (finding->judgement.reason == REASON_ONE_EPISODE && !finding->members[0]->runtime &&
            is_large(findings, finding) && may_recur(findings, finding))
            reopen(findings, finding);
        finding->is_suspect = is_suspect(findings, finding);
    }
}
