#include "findings/reach/claims.h"

#include "findings/verdict/thresholds.h"

/* The scans are of whole processes, so they cannot speak of a part of the trace. */
static void open_change(struct scan_summary *scan, const struct replay *replay)
{
    const struct replay_options *options = &replay->options;
    if (options->filter.has_size || options->filter.from > 0)
        return;
    CLEANUP(number_set_deinit) struct number_set skipped = {0};
    ARRAY_FOR_EACH(process, &replay->processes)
        if (process->began_in_trace || (options->pid != 0 && process->pid != options->pid))
            number_set_intern(&skipped, (uint32_t)process->pid);
    ARRAY_FOR_EACH(heap, &replay->chosen->ledger.heaps)
        if ((*heap)->is_superseded) /* its pid was used again */
            number_set_intern(&skipped, (uint32_t)(*heap)->pid);
    compare_stored_scans(&replay->scans, &skipped, &scan->change);
}

void open_scans(struct findings *findings, const struct replay *replay)
{
    struct scan_summary *scan = &findings->scan;
    int32_t pid = replay->options.pid;
    if (!findings->resource.is_heap || replay->scans.count == 0)
        return;
    scan->is_past_window = replay->is_past_window || findings->window.ends_at_peak;
    if (scan->is_past_window)
        return;
    scan->origin = replay->trace.first_time;
    merge_scans(&replay->scans, pid, &scan->merged);
    open_change(scan, replay);
    ARRAY_FOR_EACH(stored, &replay->scans)
        if (stored->failure && (pid == 0 || stored->result.pid == pid) && scan->failures++ == 0)
            scan->first_failure = stored;
    warnings_add_all(&findings->warnings, &scan->merged.result.warnings);
}

const struct merged_part *scan_of_heap(const struct scan_summary *scan, const struct heap *heap)
{
    uint32_t index = number_set_find(&scan->merged.pids, (uint32_t)heap->pid);
    return index == NO_ID || heap->is_superseded ? NULL : &scan->merged.parts.items[index];
}

uint32_t kind_of_block(const struct scan_summary *scan, const struct merged_part *part,
                       const struct block *block)
{
    if (!part || saturating_add(scan->origin, block->time) > part->scan->time)
        return NO_ID;
    uint32_t kind = stored_scan_kind_at(part->scan, block->address);
    return kind == NO_ID ? NO_ID : part->kinds[kind];
}

static int compare_claims(const void *left, const void *right)
{
    const struct claim *a = left;
    const struct claim *b = right;
    return COMPARE(a->row ? a->row->member : NO_ID, b->row ? b->row->member : NO_ID)
               ?: COMPARE(a->kind, b->kind);
}

static void claim_heap(const struct findings *findings, const struct heap *heap,
                       struct number_set *keys, claim_array *claims)
{
    const struct merged_part *part = scan_of_heap(&findings->scan, heap);
    HEAP_FOR_EACH_BLOCK(block, heap) {
        uint32_t kind = kind_of_block(&findings->scan, part, block);
        if (kind == NO_ID)
            continue;
        struct site_row *row =
            is_suppressed(findings, block) ? NULL : findings_member_of(findings, block);
        uint64_t key = (uint64_t)(row ? row->member : NO_ID) << 32 | kind;
        struct claim *claim = ARRAY_AT_GROWING(claims, number_set_intern(keys, key));
        *claim =
            (struct claim){row, kind, holding_plus(claim->held, (struct holding){block->size, 1})};
    }
}

/* What each holder keeps of one member or finding. */
struct ballot {
    struct number_set holders;
    ARRAY(struct holding) votes;
};

static void vote(struct ballot *ballot, uint64_t holder, struct holding held)
{
    struct holding *sum =
        ARRAY_AT_GROWING(&ballot->votes, number_set_intern(&ballot->holders, holder));
    *sum = holding_plus(*sum, held);
}

/* Empties the ballot. Blocks count too, since their sizes may be 0. */
static void elect(struct ballot *ballot, const struct scan_summary *scan, struct reach *reach)
{
    reach->holder = NULL;
    reach->with_holder = (struct holding){0};
    for (size_t i = 0; i < ballot->votes.count; i++) {
        struct holding votes = ballot->votes.items[i];
        if (votes.bytes + votes.blocks > reach->with_holder.bytes + reach->with_holder.blocks) {
            reach->holder = &scan->merged.result.holders.items[ballot->holders.numbers.items[i]];
            reach->with_holder = votes;
        }
    }
    /* A stale word on a stack keeps a few blocks of any leak. */
    if ((double)reach->with_holder.bytes < STRAY_HOLDER_SHARE * (double)reach->lost.bytes)
        reach->holder = NULL;
    number_set_deinit(&ballot->holders);
    ARRAY_FREE(&ballot->votes);
}

/* Where the heap was not walked, a block whose free went unseen looks just like a lost one. */
static bool may_be_freed(const struct findings *findings, struct holding lost)
{
    return findings->scan.merged.result.is_traced_only &&
           (lost.blocks <= findings->trace.doubtful_frees || findings->trace.may_lack_threads);
}

/* A group's sample says something of a site only if most of its blocks are like the site's. */
static void choose_group(const struct scan_summary *scan, const struct claim *claim)
{
    const struct block_kind *kind = &scan->merged.kinds.items[claim->kind];
    const struct scan_group *group = &scan->merged.result.groups.items[kind->group];
    claim->row->reach.group =
        2 * (kind->older + claim->held.blocks) > group->all.blocks ? group : NULL;
}

static void add_up_claims(const struct findings *findings, const claim_array *claims)
{
    struct ballot ballot = {0};
    const struct claim *largest = NULL;
    ARRAY_FOR_EACH(claim, claims) {
        if (!claim->row)
            break;
        const struct block_kind *kind = &findings->scan.merged.kinds.items[claim->kind];
        struct reach *reach = &claim->row->reach;
        reach->tested = holding_plus(reach->tested, claim->held);
        if (kind->is_lost)
            reach->lost = holding_plus(reach->lost, claim->held);
        else
            vote(&ballot, kind->owner, claim->held);
        if (!largest || largest->row != claim->row || claim->held.bytes > largest->held.bytes)
            largest = claim;
        if (claim != ARRAY_LAST(claims) && claim[1].row == claim->row)
            continue;
        choose_group(&findings->scan, largest);
        elect(&ballot, &findings->scan, reach);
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
    return claims;
}

void find_holder(const struct scan_summary *scan, struct finding *finding)
{
    struct ballot ballot = {0};
    for (size_t i = 0; i < finding->member_count; i++) {
        const struct reach *own = &finding->members[i]->reach;
        if (own->holder)
            vote(&ballot, (uint64_t)(own->holder - scan->merged.result.holders.items),
                 own->with_holder);
    }
    elect(&ballot, scan, &finding->reach);
}
