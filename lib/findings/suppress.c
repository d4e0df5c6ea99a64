#include "findings/suppress.h"

#include "findings/reach/claims.h"

/* Of one site, by the fate of its blocks. */
struct coverage {
    const struct suppression *rules[FATE_COUNT]; /* NULL where none matches */
    struct holding held[FATE_COUNT];
    struct site_split *split; /* if only some are hidden; those are its first part */
};

struct hidden_block {
    nanoseconds time;
    const struct block *block;
    const struct heap *heap;
};

static enum fate fate_of(const struct scan_summary *scan, const struct scan_part *part,
                         const struct block *block)
{
    uint32_t kind = kind_of_block(scan, part, block);
    if (kind == NO_ID)
        return FATE_UNKNOWN;
    return scan->closing.result.kinds.items[kind].is_lost ? FATE_LOST : FATE_REACHABLE;
}

static void match_site(const struct findings *findings, const struct suppressions *suppressions,
                       const struct site_row *row, struct coverage *coverage)
{
    AUTO_FREE location_array locations = {0};
    symbolize_stack(findings->symbolizer, row->stack, &locations);
    const struct suppression *first = suppressions_match(suppressions, &locations, FATE_UNKNOWN);
    for (enum fate fate = 0; first && fate < FATE_COUNT; fate++)
        coverage->rules[fate] =
            first->skips[fate] ? suppressions_match(suppressions, &locations, fate) : first;
    coverage->held[FATE_UNKNOWN] = row->site->held;
}

static void count_fates(const struct findings *findings, const struct heap *heap,
                        struct coverage *coverages)
{
    const struct scan_part *part = scan_of_heap(&findings->scan, heap);
    if (!part)
        return;
    HEAP_FOR_EACH_BLOCK(block, heap) {
        struct coverage *coverage = &coverages[block->site];
        if (!coverage->rules[FATE_UNKNOWN])
            continue;
        struct holding *held = coverage->held;
        struct holding amount = findings_amount_of(findings, block);
        enum fate fate = fate_of(&findings->scan, part, block);
        held[FATE_UNKNOWN] = holding_less(held[FATE_UNKNOWN], amount);
        held[fate] = holding_plus(held[fate], amount);
    }
}

/* Returns what it added. A `rule` of NULL stands for them all. */
static struct holding add_hidden(struct suppressed *sum, const struct coverage *coverage)
{
    struct holding hidden = {0};
    for (enum fate fate = 0; fate < FATE_COUNT; fate++)
        if (coverage->rules[fate] && (!sum->rule || sum->rule == coverage->rules[fate]))
            hidden = holding_plus(hidden, coverage->held[fate]);
    sum->sites += hidden.blocks > 0;
    sum->held = holding_plus(sum->held, hidden);
    return hidden;
}

/* Returns whether the site has blocks left. */
static bool suppress_site(struct findings *findings, const struct site *site,
                          struct coverage *coverage)
{
    struct holding hidden = add_hidden(&findings->suppressed, coverage);
    if (hidden.blocks == 0)
        return true;
    ARRAY_FOR_EACH(sum, &findings->suppressed_by_rule)
        add_hidden(sum, coverage);
    findings->totals.held = holding_less(findings->totals.held, hidden);
    if (hidden.blocks < site->held.blocks)
        coverage->split = must_alloc(1, sizeof *coverage->split);
    else
        findings->totals.ended = holding_less(findings->totals.ended, site->ended);
    return coverage->split != NULL;
}

static void fill_hidden_parts(struct findings *findings, const struct coverage *coverages)
{
    AUTO_FREE ARRAY(struct hidden_block) hidden = {0};
    ARRAY_FOR_EACH(heap, findings->heaps) {
        const struct scan_part *part = scan_of_heap(&findings->scan, *heap);
        HEAP_FOR_EACH_BLOCK(block, *heap)
            if (coverages[block->site].split &&
                coverages[block->site].rules[fate_of(&findings->scan, part, block)])
                ARRAY_PUSH(&hidden, (struct hidden_block){block->time, block, *heap});
    }
    ARRAY_SORT(&hidden, compare_times);
    ARRAY_FOR_EACH(one, &hidden) {
        number_set_intern(&findings->suppressed_blocks, (uintptr_t)one->block);
        site_split_add(coverages[one->block->site].split, PART_KEPT, one->time,
                       findings_amount_of(findings, one->block), one->heap->is_ended_child);
    }
}

/* Its counts of calls stay those of the whole site. */
static void keep_the_rest(struct findings *findings, struct site_row *row, struct site_split *split)
{
    struct site *hidden = &split->sites[PART_KEPT];
    site_split_finish(row->site, split);
    row->unsuppressed = must_alloc(1, sizeof *row->unsuppressed);
    *row->unsuppressed = split->sites[PART_REST];
    row->unsuppressed->allocations = row->site->allocations;
    row->site = row->unsuppressed;
    findings->totals.ended = holding_less(findings->totals.ended, hidden->ended);
    history_deinit(&hidden->history);
    free(split);
}

void suppress_blocks(struct findings *findings, const struct suppressions *suppressions)
{
    ARRAY_FOR_EACH(rule, &suppressions->rules)
        ARRAY_PUSH(&findings->suppressed_by_rule, (struct suppressed){.rule = rule});
    AUTO_FREE struct coverage *coverages =
        must_alloc(findings->row_of_stack.count + 1, sizeof *coverages);
    ARRAY_FOR_EACH(row, &findings->sites)
        match_site(findings, suppressions, row, &coverages[row->stack]);
    ARRAY_FOR_EACH(heap, findings->heaps)
        count_fates(findings, *heap, coverages);
    ARRAY_KEEP_IF(row, &findings->sites,
                  suppress_site(findings, row->site, &coverages[row->stack]));
    fill_hidden_parts(findings, coverages);
    ARRAY_FOR_EACH(row, &findings->sites)
        if (coverages[row->stack].split)
            keep_the_rest(findings, row, coverages[row->stack].split);
}
