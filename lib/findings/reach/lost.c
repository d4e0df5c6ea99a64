#include "findings/reach/lost.h"

#include "findings/growth.h"
#include "findings/reach/claims.h"
#include "findings/verdict/thresholds.h"

#define SLICES 64

/* When the lost blocks from one line were born. Each of its stacks may have only one. */
struct line_losses {
    uint64_t slices; /* a bit for each part of the active time */
    nanoseconds first, last;
    uint64_t older_blocks;
    bool is_seen_running; /* else all were found at an exit, which loses whatever `main` held */
};

struct lines {
    struct code_index *code;
    struct number_set keys;
    ARRAY(struct line_losses) losses;
};

static struct line_losses *losses_of(struct lines *lines, const struct site_row *row)
{
    uint64_t key = code_near(lines->code, row->stack).line;
    return ARRAY_AT_GROWING(&lines->losses, number_set_intern(&lines->keys, key));
}

static void add_births(const struct findings *findings, struct lines *lines)
{
    const struct scan_summary *scan = &findings->scan;
    nanoseconds width = activity_length(findings->activity) / SLICES + 1;
    FOR_EACH_UNFREED(block, heap, findings) {
        const struct site_row *row = findings_member_of(findings, block);
        if (row->reach.lost.blocks == 0)
            continue;
        const struct scan_part *part = scan_of_heap(scan, *heap);
        uint32_t kind = kind_of_block(scan, part, block);
        if (kind == NO_ID || !scan->closing.result.kinds.items[kind].is_lost)
            continue;
        struct line_losses *losses = losses_of(lines, row);
        losses->first = losses->slices ? MIN(losses->first, block->time) : block->time;
        losses->last = MAX(losses->last, block->time);
        losses->slices |=
            UINT64_C(1) << MIN(activity_clock(findings->activity, block->time) / width, SLICES - 1);
        losses->is_seen_running |= part->scan->moment != SCAN_AT_EXIT;
    }
}

static bool goes_on(const struct findings *findings, const struct line_losses *losses)
{
    if (losses->older_blocks >= MANY_LOSSES)
        return true;
    /* In an idle process, the active clock stretches one burst over all the slices. */
    if (losses->last - losses->first < SHORTEST_PATTERN)
        return false;
    int moments = __builtin_popcountll(losses->slices);
    if (moments < LOSSES_AFTER_ATTACH + findings->trace.saw_start) /* one more, for start-up */
        return false;
    int rest = __builtin_clzll(losses->slices);
    int span = SLICES - 1 - rest - __builtin_ctzll(losses->slices);
    return rest <= LATE_SHARE * SLICES || rest * (moments - 1) <= USUAL_GAP_FACTOR * span;
}

static void judge_row(const struct findings *findings, struct site_row *row,
                      const struct line_losses *losses)
{
    struct reach *reach = &row->reach;
    bool is_mostly_lost = 2 * reach->lost.bytes >= reach->tested.bytes;
    if (row->verdict == VERDICT_LEAK)
        reach->keeps_losing = is_mostly_lost || goes_on(findings, losses);
    else if (losses->is_seen_running || row->verdict == VERDICT_UNDECIDED)
        reach->keeps_losing = goes_on(findings, losses);
    /* What is lost replaces nothing. */
    bool was_reduced = row->judgement.replaced_share > 0 && is_mostly_lost;
    if (reach->keeps_losing && (row->verdict != VERDICT_LEAK || was_reduced))
        call_it_a_leak(findings, row, row->reach.lost, SIGN_KEEPS_LOSING);
}

void judge_lost_blocks(struct findings *findings, struct code_index *code)
{
    struct lines lines = {.code = code};
    add_births(findings, &lines);
    ARRAY_FOR_EACH(row, &findings->members)
        if ((*row)->reach.lost.blocks > 0)
            losses_of(&lines, *row)->older_blocks += (*row)->reach.older_lost.blocks;
    ARRAY_FOR_EACH(row, &findings->members)
        if ((*row)->reach.lost.blocks > 0)
            judge_row(findings, *row, losses_of(&lines, *row));
    number_set_deinit(&lines.keys);
    ARRAY_FREE(&lines.losses);
}
