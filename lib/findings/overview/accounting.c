#include "findings/overview/accounting.h"

#include "account/closing.h"
#include "findings/cause/jobs.h"
#include "findings/overview/engine.h"
#include "findings/reach/owners.h"
#include "findings/verdict/thresholds.h"

#include <math.h>

/* A child brings along pages that it shares with its parent, and those are no growth. */
static level_array list_rss(const struct replay *replay)
{
    level_array levels = {0};
    const struct history *rss = &replay->rss;
    ARRAY_FOR_EACH(point, &rss->points)
        if (point->time >= replay->options.filter.from && point->held.bytes > 0)
            ARRAY_PUSH(&levels,
                       (struct level){point->time, (double)point->held.bytes -
                                                       (double)point->held.blocks +
                                                       (double)rss->points.items[0].held.blocks});
    return levels;
}

struct memory_trend trend_of_rss(const struct replay *replay)
{
    AUTO_FREE level_array levels = list_rss(replay);
    return trend_of(levels.items, levels.count);
}

void open_account(struct findings *findings, struct replay *replay, const struct readings *readings)
{
    static const struct readings none;
    const struct replay_options *options = &replay->options;
    const bool is_whole =
        options->pid == 0 && options->filter.from == 0 && !findings->window.ends_early;
    findings->readings = !is_whole || !findings->resource.is_heap ? &none
                                                                 : readings ?: &replay->observation.readings;
    findings->origin = &replay->observation.origin;
    const struct process *target = replay_find_process(replay, replay->first_pid);
    AUTO_FREE level_array rss = findings->resource.has_sizes ? list_rss(replay) : (level_array){0};
    const bool has_grown =
        rss.count > 0 && ARRAY_LAST(&rss)->bytes > rss.items[0].bytes + STRAY_BYTES;
    findings->overview.engine = recognize_engine(replay, has_grown);
    /* What a job's phases take and give back is no growth. */
    const bool has_course = !is_job(findings);
    account_open(
        &findings->conclusion.account,
        &(struct account_sources){&findings->scan.change, has_course ? findings->readings : &none,
                                  has_course ? rss : (level_array){0},
                                  options->filter.from == 0 && target && target->began_in_trace,
                                  findings->overview.engine});
}

static double footprint(struct holding held)
{
    return (double)held.bytes + (double)BLOCK_OVERHEAD * (double)held.blocks;
}

/* A block may be filled long after it was allocated, so all since the window began count. */
static double find_filling_blocks(const struct findings *findings, uint32_t *largest)
{
    double sum = 0;
    double most = 0;
    ARRAY_FOR_EACH(finding, &findings->list) {
        const enum reason reason = finding->judgement.reason;
        const double bytes = footprint(holding_less(finding->held, finding->ended));
        if (finding->verdict == VERDICT_LEAK || reason == REASON_REPLACING ||
            reason == REASON_MEMORY_IS_LEVEL || reason == REASON_LEVEL_BETWEEN_SCANS ||
            reason == REASON_FOUND_FREE)
            continue;
        sum += bytes;
        *largest = bytes > most ? (uint32_t)(finding - findings->list.items) : *largest;
        most = fmax(most, bytes);
    }
    return sum + (double)(findings->growth.freed_at_the_end + findings->suppressed.held.bytes);
}

static struct account_row *row_for_blocks(struct account *account, uint32_t finding)
{
    ARRAY_FOR_EACH(row, &account->rows)
        if (finding != NO_ID && row->finding == finding)
            return row;
    return account_row_of_kind(account, ROW_TRACED);
}

/* Where no two scans walked the heap, the trace must say where the rest of the growth is. */
static struct account_row *find_row_for_rest(struct findings *findings, const struct replay *replay,
                                             double half)
{
    struct account *account = &findings->conclusion.account;
    uint32_t largest = NO_ID;
    if (find_filling_blocks(findings, &largest) >= half)
        return row_for_blocks(account, largest);
    double peak = 0;
    ARRAY_FOR_EACH(point, &findings->timeline->points)
        peak = fmax(peak, footprint(point->held));
    const bool saw_part = findings->is_one_size || replay->resources.count > 1 ||
                          !findings->resource.is_heap || findings->scan.change.outlasts_trace ||
                          UNSAMPLED_FACTOR * (double)replay->sampling.interval >= half;
    struct account_row *outside = account_outside(account);
    if (outside->kind == ROW_MAPPED &&
        outside->name) /* that allocator has it, one way or another */
        return outside;
    if (saw_part)
        return outside->kind == ROW_COLLECTOR ? outside
                                              : account_row_of_kind(account, ROW_UNEXPLAINED);
    const double leaked = findings->growth.bytes_per_second * to_seconds(account->span);
    return peak - leaked >= half ? account_row_of_kind(account, ROW_FREE) : outside;
}

void close_account(struct findings *findings, const struct replay *replay)
{
    struct account *account = &findings->conclusion.account;
    give_findings_to_rows(findings);
    const double rest = account_missing_rate(account);
    if (!findings->scan.change.gains.of[SCAN_HOLDERS] && !isnan(account->rate))
        (rest > 0 ? find_row_for_rest(findings, replay, rest * to_seconds(account->span) / 2)
                  : account_row_of_kind(account, ROW_UNEXPLAINED))
            ->rate += rest;
    account_close(account, findings->suppressed.sites > 0);
}

void conclude_from_findings(struct findings *findings, bool another_resource_leaks)
{
    const struct trace_summary *trace = &findings->trace;
    const struct scan_change *change = &findings->scan.change;
    conclude_from_account(
        &findings->conclusion, findings->readings,
        (struct watch_extent){
            .watched =
                MAX(findings->window.to - MIN(findings->window.from, findings->window.to), 1),
            .lacks_times = !trace->has_times && findings->sites.count > 0,
            .is_incomplete = change_falls_short(change) || trace->is_incomplete ||
                             (trace->lost > 0 && change_interval(change) == 0),
            .saw_whole_work =
                (trace->saw_start && trace->saw_end) || findings->growth.cycles >= MIN_RISES,
            .has_ended = trace->saw_end,
            .is_job = is_job(findings),
            .saw_every_block = change->gains.of[SCAN_HOLDERS] && !change->outlasts_trace &&
                               !sampling_is_on(&trace->sampling) &&
                               findings->overview.engine == ENGINE_NONE,
            .another_resource_leaks = another_resource_leaks});
}
