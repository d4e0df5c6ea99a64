#include "findings/rows.h"

uint64_t site_row_class(const struct site_row *row)
{
    enum reason reason = row->judgement.reason;
    const char *label = row->runtime                     ? row->runtime
                        : reason_explains_growth(reason) ? reason_name(reason)
                                                         : "";
    bool is_lost =
        row->verdict == VERDICT_LEAK ? row->reach.keeps_losing : row->reach.lost.blocks > 0;
    return hash_mix(hash_bytes(label, strlen(label) + 1),
                    row->verdict + (is_lost ? VERDICT_COUNT : 0));
}

double losing_rate(const struct reach *reach, double bytes_per_second)
{
    return reach->keeps_losing && bytes_per_second >= 0
               ? bytes_per_second * (double)reach->lost.bytes / (double)MAX(reach->tested.bytes, 1)
               : -1;
}

bool site_row_has_old_survivor(const struct site_row *row, const struct activity *activity)
{
    nanoseconds horizon;
    return verdict_horizon(row->site, activity, &horizon) &&
           activity_clock(activity, row->first_birth) <= horizon;
}

void site_row_note(struct site_row *row, enum sign sign)
{
    judgement_note(&row->judgement, sign);
    row->verdict = verdict_of(row->judgement.reason);
}

void site_row_unsplit(struct site_row *row)
{
    for (enum part part = 0; row->split && part < PART_COUNT; part++)
        history_deinit(&row->split->sites[part].history);
    free(row->split);
    row->split = NULL;
}

void site_row_deinit(struct site_row *row)
{
    site_row_unsplit(row);
    if (row->unsuppressed)
        history_deinit(&row->unsuppressed->history);
    free(row->unsuppressed);
}

void site_split_add(struct site_split *split, enum part part, nanoseconds birth,
                    struct holding amount, bool has_ended)
{
    struct site *site = &split->sites[part];
    site->held = holding_plus(site->held, amount);
    if (has_ended)
        site->ended = holding_plus(site->ended, amount);
    if (part == PART_KEPT)
        history_record(&site->history, SITE_HISTORY_POINTS, birth, site->held);
}

void share_out_counts(const struct site *whole, struct site_split *split)
{
    struct site *kept = &split->sites[PART_KEPT];
    struct site *rest = &split->sites[PART_REST];
    struct history history = rest->history;
    kept->allocations = kept->held.blocks;
    *rest = *whole;
    rest->history.points = history.points;
    rest->allocations -= kept->allocations;
    rest->held = holding_less(whole->held, kept->held);
    rest->ended = holding_less(whole->ended, kept->ended);
}

static uint64_t less_or_none(uint64_t amount, uint64_t part)
{
    return amount - MIN(amount, part);
}

/* Both parts' curves follow the whole's down as children end. */
void site_split_finish(const struct site *whole, struct site_split *split)
{
    struct site *kept = &split->sites[PART_KEPT];
    struct site *rest = &split->sites[PART_REST];
    share_out_counts(whole, split);
    if (kept->ended.blocks > 0)
        history_record(&kept->history, SITE_HISTORY_POINTS,
                       ARRAY_LAST(&whole->history.points)->time,
                       holding_less(kept->held, kept->ended));

    ARRAY_FOR_EACH(point, &whole->history.points) {
        struct holding held = history_held_at(&kept->history, point->time);
        ARRAY_PUSH(&rest->history.points,
                   (struct history_point){point->time,
                                          {less_or_none(point->held.bytes, held.bytes),
                                           less_or_none(point->held.blocks, held.blocks)},
                                          less_or_none(point->least_bytes, held.bytes)});
    }
}

struct history site_history_while_alive(const struct site *site)
{
    struct history view = site->history;
    const struct history_point *points = view.points.items;
    size_t *count = &view.points.count;
    while (site->ended.blocks > 0 && *count > 1 &&
           points[*count - 1].held.blocks < points[*count - 2].held.blocks)
        --*count;
    return view;
}

void finding_add(struct finding *finding, const struct site_row *row)
{
    const struct site *site = row->site;
    if (finding->member_count++ == 0) {
        memcpy(finding->id, row->id, sizeof finding->id);
        finding->verdict = row->verdict;
        finding->judgement = row->judgement;
        finding->period = row->period;
        finding->smallest = row->smallest;
        finding->reach = row->reach;
    } else {
        reach_add(&finding->reach, &row->reach);
        finding->judgement.climb.grown += row->judgement.climb.grown;
    }
    finding->held = holding_plus(finding->held, site->held);
    finding->ended = holding_plus(finding->ended, site->ended);
    estimate_add(&finding->estimate, &row->estimate);
    finding->allocations += site->allocations;
    finding->frees += site->frees;
    finding->smallest = MIN(finding->smallest, row->smallest);
    finding->largest = MAX(finding->largest, row->largest);
    finding->bytes_per_second += row->bytes_per_second;
    finding->bytes_per_cycle += row->bytes_per_cycle;
}

struct finding finding_of_row(const struct site_row **row)
{
    struct finding finding = {.members = row};
    finding_add(&finding, *row);
    return finding;
}

/* More time cures neither missing frees nor processes that end. */
bool time_may_decide(const struct finding *finding)
{
    return finding->is_suspect && finding->judgement.reason != REASON_LOSS &&
           finding->judgement.reason != REASON_SHORT_PROCESSES &&
           finding->judgement.reason != REASON_ENDED;
}

struct history finding_history(const struct finding *finding)
{
    AUTO_FREE ARRAY(const struct history *) histories = {0};
    for (size_t i = 0; i < finding->member_count; i++)
        ARRAY_PUSH(&histories, &finding->members[i]->site->history);
    return history_sum(histories.items, histories.count, SITE_HISTORY_POINTS);
}
