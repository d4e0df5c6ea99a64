#include "findings/cause/jobs.h"

#include "findings/verdict/thresholds.h"

enum {
    QUARTERS = 4
};

bool is_job(const struct findings *findings)
{
    const struct readings *readings = findings->readings;
    const struct trace_summary *trace = &findings->trace;
    if (!trace->saw_start || !trace->saw_end || findings->growth.cycles >= MIN_RISES ||
        readings->list.count == 0)
        return false;
    return (double)ARRAY_LAST(&readings->list)->work >=
           JOB_WORK_SHARE * (double)findings->window.to;
}

struct births {
    double in_quarter[QUARTERS], all, bytes;
};

static bool are_even(const struct births *births)
{
    for (size_t i = 0; i < QUARTERS; i++)
        if (births->in_quarter[i] < KEPT_PACE_SHARE * births->all / QUARTERS)
            return false;
    return true;
}

/* Many jobs lose a few blocks. A child's are not scanned, and may be lost too. But a loop loses
 * them at one pace from first to last, while a job's work comes in phases. */
static bool leaks_all_the_same(const struct findings *findings, const struct site_row *row,
                               const struct births *births)
{
    const bool are_many = births->all >= FEW_SURVIVORS;
    return row->reach.tested.blocks > 0
               ? row->reach.keeps_losing && (are_many || births->bytes >= UNCOVERED_BYTES)
               : are_many && are_even(births) &&
                     births->bytes >= BRIEF_SHARE * (double)findings->totals.held.bytes;
}

void allow_for_job(struct findings *findings)
{
    if (!is_job(findings))
        return;
    AUTO_FREE struct births *pools = must_alloc(findings->members.count + 1, sizeof *pools);
    const nanoseconds width = activity_length(findings->activity) / QUARTERS + 1;
    FOR_EACH_UNFREED(block, heap, findings) {
        struct births *births = &pools[findings_member_of(findings, block)->pool];
        births->in_quarter[MIN(activity_clock(findings->activity, block->time) / width,
                               QUARTERS - 1)]++;
        births->all++;
        births->bytes += (double)findings_amount_of(findings, block).bytes;
    }
    ARRAY_FOR_EACH(member, &findings->members) {
        struct site_row *row = *member;
        const bool grows =
            row->verdict == VERDICT_LEAK || reason_explains_growth(row->judgement.reason);
        if (grows && !leaks_all_the_same(findings, row, &pools[row->pool]))
            site_row_note(row, SIGN_JOB);
    }
}
