#include "findings/gather.h"

#include "elf/loader.h"
#include "findings/cause/grouping.h"
#include "findings/cause/jobs.h"
#include "findings/cause/pools.h"
#include "findings/cause/replacement.h"
#include "findings/cause/sizes.h"
#include "findings/growth.h"
#include "findings/judging.h"
#include "findings/overview/accounting.h"
#include "findings/overview/last_frees.h"
#include "findings/overview/rss.h"
#include "findings/periods.h"
#include "findings/reach/between.h"
#include "findings/reach/lost.h"
#include "findings/reach/older.h"
#include "findings/reach/owners.h"
#include "findings/runtime.h"
#include "findings/sampled/branches.h"
#include "findings/sampled/samples.h"
#include "findings/suppress.h"

#include <inttypes.h>
#include <stdio.h>

static int compare_size_rows(const void *left, const void *right)
{
    const struct size_row *a = left;
    const struct size_row *b = right;
    return COMPARE(b->held.bytes, a->held.bytes) ?: COMPARE(b->size, a->size);
}

static int compare_fingerprints(const void *left, const void *right)
{
    const struct site_row *a = left;
    const struct site_row *b = right;
    return COMPARE(a->fingerprint, b->fingerprint) ?: COMPARE(a->stack, b->stack);
}

static double leak_rate(const struct site_row *row)
{
    return row->verdict == VERDICT_LEAK ? row->bytes_per_second : -1;
}

static int compare_site_rows(const void *left, const void *right)
{
    const struct site_row *a = left;
    const struct site_row *b = right;
    return COMPARE(losing_rate(&b->reach, b->bytes_per_second), losing_rate(&a->reach, a->bytes_per_second))
               ?: COMPARE(leak_rate(b), leak_rate(a)) ?: COMPARE(b->site->held.bytes, a->site->held.bytes) ?: COMPARE(b->site->held.blocks, a->site->held.blocks) ?: compare_fingerprints(a, b);
}

static void list_sites(struct findings *findings, const struct ledger *ledger)
{
    for (stack_id stack = 0; stack < ledger->sites.count; stack++) {
        const struct site *site = &ledger->sites.items[stack];
        ARRAY_PUSH(&findings->row_of_stack, NO_ID);
        if (site->allocations == 0)
            continue;
        enum stack_end end = backtrace_end(findings->symbolizer, stack);
        findings->stacks.allocations_by_end[end] += site->allocations;
        if (site->held.blocks > 0)
            ARRAY_PUSH(&findings->sites, (struct site_row){.stack = stack,
                                                           .site = site,
                                                           .fingerprint = backtrace_fingerprint(
                                                               findings->symbolizer, stack),
                                                           .end = end,
                                                           .smallest = UINT64_MAX});
    }
}

static void assign_ids(struct findings *findings)
{
    ARRAY_SORT(&findings->sites, compare_fingerprints);
    struct site_row *rows = findings->sites.items;
    for (size_t i = 0; i < findings->sites.count; i++) {
        /* Stacks that differ only in what randomization moves have one fingerprint. */
        if (i > 0 && rows[i].fingerprint <= rows[i - 1].fingerprint)
            rows[i].fingerprint = rows[i - 1].fingerprint + 1;
        snprintf(rows[i].id, SITE_ID_SIZE, "%016" PRIx64, rows[i].fingerprint);
    }
    for (size_t i = 0; i < findings->sites.count; i++) {
        bool clashes = (i > 0 && memcmp(rows[i].id, rows[i - 1].id, 8) == 0) ||
                       (i + 1 < findings->sites.count &&
                        rows[i].fingerprint >> 32 == rows[i + 1].fingerprint >> 32);
        if (!clashes)
            rows[i].id[8] = '\0';
    }
}

static void index_sites(struct findings *findings)
{
    for (uint32_t row = 0; row < findings->sites.count; row++)
        findings->row_of_stack.items[findings->sites.items[row].stack] = row;
    findings_list_members(findings);
}

static void list_cleared_sites(struct findings *findings, const struct ledger *ledger)
{
    for (stack_id stack = 0; stack < ledger->sites.count; stack++) {
        const struct site *site = &ledger->sites.items[stack];
        if (site->allocations > 0 && findings->row_of_stack.items[stack] == NO_ID)
            ARRAY_PUSH(&findings->cleared_sites,
                       (struct cleared_site){stack, site->allocations, site->allocated_bytes});
    }
}

static void tally_block(struct findings *findings, struct number_set *sizes,
                        const struct block *block)
{
    struct size_row *size =
        ARRAY_AT_GROWING(&findings->sizes, number_set_intern(sizes, block->size));
    size->size = block->size;
    size->held = holding_plus(size->held, findings_amount_of(findings, block));

    struct site_row *site = &findings->sites.items[findings->row_of_stack.items[block->site]];
    site->smallest = MIN(site->smallest, block->size);
    site->largest = MAX(site->largest, block->size);
}

static void tally_blocks(struct findings *findings, const struct ledger *ledger)
{
    struct number_set sizes = {0};
    ARRAY_RESERVE(&sizes.numbers, findings->sites.count + 1);
    FOR_EACH_UNFREED(block, heap, findings)
        tally_block(findings, &sizes, block);
    number_set_deinit(&sizes);

    ARRAY_FOR_EACH(row, &findings->sizes)
        row->allocations = tally_get(&ledger->allocations_of_size, row->size);
    ARRAY_SORT(&findings->sizes, compare_size_rows);
}

/* A split site leaks if either part does. */
static void take_verdict_of_parts(struct site_row *row)
{
    const struct site_row *kept = &row->split->rows[PART_KEPT];
    const struct site_row *rest = &row->split->rows[PART_REST];
    const struct site_row *lead =
        kept->verdict != VERDICT_LEAK && rest->verdict == VERDICT_LEAK ? rest : kept;
    row->judgement = lead->judgement;
    row->verdict = lead->verdict;
    row->period = lead->period;
    row->bytes_per_second = lead->bytes_per_second;
    row->bytes_per_cycle = lead->bytes_per_cycle;
    row->finding = lead->finding;
    row->reach = lead->reach;
    reach_add(&row->reach, lead == kept ? &rest->reach : &kept->reach);
    if (lead == kept && rest->verdict == VERDICT_LEAK && kept->verdict == VERDICT_LEAK) {
        row->bytes_per_second += rest->bytes_per_second;
        row->bytes_per_cycle += rest->bytes_per_cycle;
    }
}

static void take_verdicts_of_parts(struct findings *findings)
{
    ARRAY_FOR_EACH(row, &findings->sites)
        if (row->split)
            take_verdict_of_parts(row);
}

static void apply_scan(struct findings *findings, const struct ledger *ledger,
                       struct code_index *code)
{
    if (!scan_summary_has_result(&findings->scan))
        return;
    AUTO_FREE claim_array claims = claim_blocks(findings);
    attribute_older_blocks(findings, &claims, findings->is_one_size || ledger->filter.from > 0);
    if (ledger->sampling.interval > 0)
        weigh_reach(findings);
    judge_lost_blocks(findings, code);
    judge_between_scans(findings);
}

static void rank_and_group(struct findings *findings, const struct ledger *ledger,
                           struct code_index *code)
{
    take_verdicts_of_parts(findings);
    ARRAY_SORT(&findings->sites, compare_site_rows);
    index_sites(findings);
    group_sites(findings, ledger, code);
    ARRAY_FOR_EACH(finding, &findings->list)
        find_holder(&findings->scan, finding);
    take_verdicts_of_parts(findings);
}

/* docs/internals/verdicts.md explains these steps, in this order. */
static void judge_and_group(struct findings *findings, const struct replay *replay,
                            const struct ledger *ledger, uint64_t cycles)
{
    findings->growth.memory_bytes = NAN;
    CLEANUP(code_index_deinit) struct code_index code = {.symbolizer = findings->symbolizer};
    struct judging judging = judging_for(findings, ledger, cycles);
    judge_rows(&judging, &findings->members, NULL);
    split_by_size(findings, &judging);
    if (sampling_is_on(&ledger->sampling))
        estimate_members(findings);
    if (ledger->sampling.interval > 0)
        find_branches(findings);
    pool_sites(findings, &judging, &code);
    if (!sampling_is_on(&ledger->sampling))
        weigh_older_frees(findings, ledger);
    label_runtimes(findings);
    if (sampling_is_on(&ledger->sampling))
        allow_for_sampling(findings, replay);
    apply_scan(findings, ledger, &code);
    allow_for_job(findings);
    find_periods(findings);
    ARRAY_FOR_EACH(row, &findings->members)
        measure_rates(findings, *row);

    rank_and_group(findings, ledger, &code);
    if (take_rates_from_rows(findings))
        rank_and_group(findings, ledger, &code);
}

static void judge_samples(struct findings *findings, const struct replay *replay, uint64_t cycles)
{
    const struct ledger *ledger = &replay->chosen->ledger;
    struct ledger judged = count_samples(findings, ledger);
    judge_and_group(findings, replay, &judged, cycles);
    restore_counts(findings, ledger);
    ARRAY_FREE(&judged.sites);
}

static void list_processes(struct findings *findings, const struct replay *replay)
{
    ARRAY_FOR_EACH(pid, &replay->chosen->ledger.processes) {
        const struct process *named = replay_find_process(replay, *pid);
        ARRAY_PUSH(&findings->processes,
                   named ? (struct process_row){*pid, named->first_tid, named->name}
                         : (struct process_row){.pid = *pid});
    }
}

static void rate_stacks(struct findings *findings, const struct backtracer *backtracer)
{
    struct stack_quality *stacks = &findings->stacks;
    double complete = (double)stacks->allocations_by_end[STACK_END_COMPLETE];
    uint64_t allocations = findings->totals.allocations;
    stacks->complete_share = allocations > 0 ? complete / (double)allocations : 1;
    stacks->largest_snapshot = backtracer->largest_snapshot;
    stacks->needed_snapshot = backtracer_needed_snapshot(backtracer);
}

/* A file's problems show only once it is opened. */
static void list_warnings(struct findings *findings, struct replay *replay, size_t sites_shown)
{
    for (size_t row = 0; row < MIN(sites_shown, findings->sites.count); row++) {
        struct stack stack = stacks_get(&replay->stacks, findings->sites.items[row].stack);
        for (size_t i = 0; i < stack.depth; i++) {
            const struct frame *frame = stacks_frame(&replay->stacks, stack.frames[i]);
            if (!frame->is_from_text && frame->module != NO_MODULE)
                module_open(replay->modules.list.items[frame->module]);
        }
    }
    warnings_add_all(&findings->warnings, &replay->warnings);
    modules_report_problems(&replay->modules, &findings->warnings);
}

void findings_gather(struct findings *findings, struct replay *replay,
                     const struct findings_options *options)
{
    const struct ledger *ledger = &replay->chosen->ledger;
    enum window_end end = replay->options.window_end;
    *findings = (struct findings){
        .resource = replay->chosen->kind,
        .trace = summarize_trace(replay),
        .window = {replay->options.filter.from, replay->now, end != WINDOW_TO_END,
                   end == WINDOW_TO_PEAK},
        .is_one_size = replay->options.filter.has_size || ledger->sampling.has_sizes,
        .totals = ledger->totals,
        .activity = &ledger->activity,
        .timeline = &ledger->timeline,
        .rss = &replay->rss,
        .marks = &replay->marks,
        .heaps = &ledger->heaps,
        .symbolizer = must_alloc(1, sizeof *findings->symbolizer),
    };
    bool has_rules = options->suppressions && options->suppressions->rules.count > 0;
    /* A rule may name any frame's file, and must hide the same sites in every format. */
    *findings->symbolizer = (struct symbolizer){.modules = &replay->modules,
                                                .stacks = &replay->stacks,
                                                .is_brief = options->is_brief && !has_rules};
    list_processes(findings, replay);
    list_sites(findings, ledger);
    rate_stacks(findings, &replay->backtracer);
    assign_ids(findings);
    open_scans(findings, replay);
    findings->growth.cycles = options->cycles ?: history_total(findings->marks);
    findings->growth.cycles_are_given = options->cycles > 0;
    open_account(findings, replay, options->readings);
    if (has_rules)
        suppress_blocks(findings, options->suppressions);
    index_sites(findings);
    list_cleared_sites(findings, ledger);
    tally_blocks(findings, ledger);
    if (ledger->sampling.interval > 0)
        judge_samples(findings, replay, options->cycles);
    else
        judge_and_group(findings, replay, ledger, options->cycles);
    add_up_growth(findings);
    compare_with_rss(findings);
    findings->growth.freed_at_the_end =
        findings->window.ends_early ? 0 : freed_at_the_end(findings);
    close_account(findings, replay);
    list_warnings(findings, replay, options->sites_shown);
}
