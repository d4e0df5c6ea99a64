#include "findings/reach/claims.h"

#include "findings/verdict/thresholds.h"

/* The scans are of whole processes, so they cannot speak of a part of the trace. */
static void open_change(struct scan_summary *scan, const struct replay *replay)
{
    const struct replay_options *options = &replay->options;
    CLEANUP(number_set_deinit) struct number_set skipped = {0};
    ARRAY_FOR_EACH(process, &replay->processes)
        if (process->began_in_trace)
            number_set_intern(&skipped, (uint32_t)process->pid);
    ARRAY_FOR_EACH(heap, &replay->chosen->ledger.heaps)
        if ((*heap)->is_superseded) /* its pid was used again */
            number_set_intern(&skipped, (uint32_t)(*heap)->pid);
    const bool is_part = options->filter.has_size || options->filter.from > 0;
    struct scan_change *change = &scan->change;
    scan_change_init(change, &replay->observation.scans, options->pid, is_part ? NULL : &skipped);
    if (change_interval(change) > 0)
        scan_difference_init(&scan->gains, &scan->closing.result, &change->before.result,
                             &change->after.result, change_interval(change));
}

void open_scans(struct findings *findings, const struct replay *replay)
{
    struct scan_summary *scan = &findings->scan;
    if (!findings->resource.is_heap || replay->observation.scans.count == 0)
        return;
    scan->is_past_window = replay->is_past_window || findings->window.ends_at_peak;
    if (scan->is_past_window)
        return;
    scan->origin = replay->trace.first_time;
    scan_sum_at(&scan->closing, &replay->observation.scans, SCAN_AT_END, replay->options.pid);
    open_change(scan, replay);
    warnings_add_all(&findings->warnings, &scan->closing.result.warnings);
}

const struct scan_part *scan_of_heap(const struct scan_summary *scan, const struct heap *heap)
{
    uint32_t index = number_set_find(&scan->closing.pids, (uint32_t)heap->pid);
    return index == NO_ID || heap->is_superseded ? NULL : &scan->closing.parts.items[index];
}

static bool was_there(const struct scan_summary *scan, const struct scan_part *part,
                      const struct block *block)
{
    return part && saturating_add(scan->origin, block->time) <= part->scan->time;
}

uint32_t kind_of_block(const struct scan_summary *scan, const struct scan_part *part,
                       const struct block *block)
{
    const struct block_fate *fate =
        was_there(scan, part, block) ? block_fates_find(&part->scan->fates, block->address) : NULL;
    return fate ? part->kinds[fate->kind] : NO_ID;
}

static int compare_claims(const void *left, const void *right)
{
    const struct claim *a = left;
    const struct claim *b = right;
    return COMPARE(a->row ? a->row->member : NO_ID, b->row ? b->row->member : NO_ID)
               ?: COMPARE(a->kind, b->kind);
}

static bool is_garbage(const struct scan_result *result, uint32_t index)
{
    const struct block_kind *kind = &result->kinds.items[index];
    return !kind->is_lost && result->holders.items[kind->owner].kind == HOLDER_GARBAGE;
}

static void claim_heap(const struct findings *findings, const struct heap *heap,
                       struct number_set *keys, claim_array *claims)
{
    const struct scan_part *part = scan_of_heap(&findings->scan, heap);
    HEAP_FOR_EACH_BLOCK(block, heap) {
        uint32_t kind = kind_of_block(&findings->scan, part, block);
        if (kind == NO_ID &&
            !(was_there(&findings->scan, part, block) && part->scan->result.finds_free))
            continue;
        struct site_row *row =
            is_suppressed(findings, block) ? NULL : findings_member_of(findings, block);
        if (kind == NO_ID || is_garbage(&findings->scan.closing.result, kind)) {
            if (row)
                row->reach.found_free++;
            continue;
        }
        uint64_t key = (uint64_t)(row ? row->member : NO_ID) << 32 | kind;
        struct claim *claim = ARRAY_AT_GROWING(claims, number_set_intern(keys, key));
        *claim =
            (struct claim){row, kind, holding_plus(claim->held, (struct holding){block->size, 1})};
    }
}

/* What each holder keeps of one member or finding. */
struct holder_tally {
    struct number_set holders;
    ARRAY(struct holding) amounts;
};

static void count_for(struct holder_tally *tally, uint64_t holder, struct holding held)
{
    struct holding *sum =
        ARRAY_AT_GROWING(&tally->amounts, number_set_intern(&tally->holders, holder));
    *sum = holding_plus(*sum, held);
}

/* Empties the tally. Blocks count too, since their sizes may be 0. */
static void choose_holder(struct holder_tally *tally, const struct scan_summary *scan,
                          struct reach *reach)
{
    reach->holder = NULL;
    reach->with_holder = (struct holding){0};
    for (size_t i = 0; i < tally->amounts.count; i++) {
        struct holding amounts = tally->amounts.items[i];
        if (amounts.bytes + amounts.blocks > reach->with_holder.bytes + reach->with_holder.blocks) {
            reach->holder = &scan->closing.result.holders.items[tally->holders.numbers.items[i]];
            reach->with_holder = amounts;
        }
    }
    /* A stale word on a stack keeps a few blocks of any leak. */
    if ((double)reach->with_holder.bytes < STRAY_HOLDER_SHARE * (double)reach->lost.bytes)
        reach->holder = NULL;
    number_set_deinit(&tally->holders);
    ARRAY_FREE(&tally->amounts);
}

/* Where the heap was not walked, a block whose free went unseen looks just like a lost one. */
static bool may_be_freed(const struct findings *findings, struct holding lost)
{
    return findings->scan.closing.result.is_traced_only &&
           (lost.blocks <= findings->trace.doubtful_frees || findings->trace.may_lack_threads);
}

/* A group's sample says something of a site only if most of its blocks are like the site's. */
static void choose_group(const struct scan_summary *scan, const struct claim *claim)
{
    const struct block_kind *kind = &scan->closing.result.kinds.items[claim->kind];
    const struct scan_group *group = &scan->closing.result.groups.items[kind->group];
    claim->row->reach.kind = claim->kind;
    claim->row->reach.group =
        2 * (kind->older + claim->held.blocks) > group->all.blocks ? group : NULL;
}

static void add_tested(const struct scan_result *result, const struct claim *claim)
{
    const struct block_kind *kind = &result->kinds.items[claim->kind];
    const uint64_t size = result->groups.items[kind->group].size;
    struct reach *reach = &claim->row->reach;
    reach->tested = holding_plus(reach->tested, claim->held);
    reach->usable_bytes += claim->held.blocks * size;
    reach->largest_usable = MAX(reach->largest_usable, size);
    reach->pinned += (double)kind->pinned * (double)claim->held.blocks /
                     (double)MAX(kind->blocks - kind->older, claim->held.blocks);
}

static void add_up_claims(const struct findings *findings, const claim_array *claims)
{
    struct holder_tally tally = {0};
    const struct claim *largest = NULL;
    ARRAY_FOR_EACH(claim, claims) {
        if (!claim->row)
            break;
        const struct block_kind *kind = &findings->scan.closing.result.kinds.items[claim->kind];
        struct reach *reach = &claim->row->reach;
        add_tested(&findings->scan.closing.result, claim);
        if (kind->is_lost)
            reach->lost = holding_plus(reach->lost, claim->held);
        else
            count_for(&tally, kind->owner, claim->held);
        if (!largest || largest->row != claim->row || claim->held.bytes > largest->held.bytes)
            largest = claim;
        if (claim != ARRAY_LAST(claims) && claim[1].row == claim->row)
            continue;
        choose_group(&findings->scan, largest);
        choose_holder(&tally, &findings->scan, reach);
        if (reach->lost.blocks > 0 && may_be_freed(findings, reach->lost))
            *reach = (struct reach){0};
    }
}

claim_array claim_blocks(struct findings *findings)
{
    claim_array claims = {0};
    CLEANUP(number_set_deinit) struct number_set keys = {0};
    ARRAY_FOR_EACH(heap, findings->heaps)
        claim_heap(findings, *heap, &keys, &claims);
    ARRAY_SORT(&claims, compare_claims);
    add_up_claims(findings, &claims);
    ARRAY_FOR_EACH(row, &findings->members)
        if ((*row)->reach.found_free > 0 && (*row)->reach.lost.blocks == 0 &&
            (double)(*row)->reach.tested.blocks <= LEVEL_SHARE * (double)(*row)->reach.found_free)
            site_row_note(*row, SIGN_FOUND_FREE);
    return claims;
}

void find_holder(const struct scan_summary *scan, struct finding *finding)
{
    struct holder_tally tally = {0};
    for (size_t i = 0; i < finding->member_count; i++) {
        const struct reach *own = &finding->members[i]->reach;
        if (own->holder)
            count_for(&tally, (uint64_t)(own->holder - scan->closing.result.holders.items),
                      own->with_holder);
    }
    choose_holder(&tally, scan, &finding->reach);
}
