/* The older frees of a process are handed out to its live blocks, surest claim first:
 *
 * 1. By address. A site that keeps moving into vacated addresses gets frees of its own size class,
 *    or of unknown size.
 * 2. By size. Any other site gets what is left in its class.
 * 3. By amount. What is left then goes to growing sites only if it matches their growth: in bytes,
 *    as where small blocks give way to large ones, or in number where sizes are unknown. */
#include "findings/cause/replacement.h"

#include "findings/verdict/thresholds.h"

#include <math.h>

enum claim {
    CLAIM_BY_ADDRESS,
    CLAIM_BY_ADDRESS_AMID_CHURN, /* temporary blocks pass through every vacancy */
    CLAIM_BY_SIZE,
    CLAIM_COUNT,
};

/* The blocks of one pool, in the process at hand, that no free has accounted for. */
struct remainder {
    uint32_t pool;
    struct holding chunks;
    uint64_t bytes;
    double amount; /* whichever of those is being matched */
};

struct weighing {
    const struct findings *findings;
    const struct ledger *ledger;
    struct holding credit[SIZE_CLASSES];
    struct number_set pools;
    ARRAY(struct remainder) remainders;
    uint64_t *replaced; /* bytes, by pool */
};

static double freed_by(const struct history *frees, const struct activity *activity, double clock)
{
    double freed = 0;
    ARRAY_FOR_EACH(point, &frees->points)
        if ((double)activity_clock(activity, point->time) <= clock)
            freed = (double)point->held.blocks;
    return freed;
}

/* Replacing goes on for as long as the growth that it explains. One collection does not. */
static bool is_ongoing(const struct history *frees, const struct activity *activity)
{
    double all = (double)history_total(frees);
    if (all < MIN_RISES)
        return false;
    const struct history_point *first = frees->points.items;
    while ((double)first->held.blocks <= STRAGGLERS_SHARE * all)
        first++;
    double end = (double)activity_length(activity);
    double third = (end - (double)activity_clock(activity, first->time)) / 3;
    double early = freed_by(frees, activity, end - 2 * third);
    double middle = freed_by(frees, activity, end - third);
    return 3 * third >= BRIEF_SHARE * end &&
           fmin(middle - early, all - middle) >= ONGOING_THIRD_SHARE * all;
}

/* A class with few frees shows no pace of its own, so it goes by that of them all. */
static bool gather_credit(struct weighing *weighing, const struct heap *heap)
{
    const struct activity *activity = weighing->findings->activity;
    AUTO_FREE ARRAY(const struct history *) sparse = {0};
    ARRAY_FOR_EACH(frees, &heap->older_frees)
        if (history_total(frees) < FEW_SURVIVORS)
            ARRAY_PUSH(&sparse, frees);
    CLEANUP(history_deinit)
    struct history together = history_sum(sparse.items, sparse.count, ACTIVITY_POINTS);
    bool sparse_go_on = is_ongoing(&together, activity);

    bool has_any = false;
    memset(weighing->credit, 0, sizeof weighing->credit);
    ARRAY_FOR_EACH(frees, &heap->older_frees) {
        if (is_ongoing(frees, activity) || (sparse_go_on && history_total(frees) < FEW_SURVIVORS)) {
            weighing->credit[frees - heap->older_frees.items] = history_mark(frees).last.held;
            has_any = true;
        }
    }
    return has_any;
}

static enum claim claim_of(const struct site *site)
{
    if ((double)site->vacancies_taken < VACANCIES_SHARE * (double)site->held.blocks)
        return CLAIM_BY_SIZE;
    return site->frees <= site->held.blocks ? CLAIM_BY_ADDRESS : CLAIM_BY_ADDRESS_AMID_CHURN;
}

static bool take_one(struct holding *credit)
{
    if (credit->blocks == 0)
        return false;
    *credit = holding_less(*credit, (struct holding){credit->bytes / credit->blocks, 1});
    return true;
}

static bool may_be_replacing(const struct site_row *row)
{
    return row->judgement.reason != REASON_BLOCK_GROWS &&
           (row->verdict == VERDICT_LEAK || row->verdict == VERDICT_UNDECIDED);
}

/* Suppressed blocks take their share too, or it would go to a real leak. */
static void account_for(struct weighing *weighing, const struct block *block, enum claim claim)
{
    uint64_t chunk = chunk_of_request(block->size);
    bool is_replacement =
        take_one(&weighing->credit[size_class_of(chunk)]) ||
        (claim != CLAIM_BY_SIZE && take_one(&weighing->credit[UNKNOWN_SIZE_CLASS]));
    if (is_suppressed(weighing->findings, block))
        return;
    const struct site_row *row = findings_member_of(weighing->findings, block);
    if (is_replacement) {
        weighing->replaced[row->pool] += block->size;
    } else if (may_be_replacing(row) && row->judgement.climb.shape >= SHAPE_PAUSED) {
        struct remainder *remainder =
            ARRAY_AT_GROWING(&weighing->remainders, number_set_intern(&weighing->pools, row->pool));
        remainder->pool = row->pool;
        remainder->chunks = holding_plus(remainder->chunks, (struct holding){chunk, 1});
        remainder->bytes += block->size;
    }
}

static int compare_remainders(const void *left, const void *right)
{
    const struct remainder *a = left;
    const struct remainder *b = right;
    return COMPARE(b->amount, a->amount) ?: COMPARE(a->pool, b->pool);
}

/* Takes the largest that fit. One too small to tell from the margin is left, and one that could
 * stand in for another is taken as well, since nothing says which of them it is. */
static void match_amount(struct weighing *weighing, double credit, double margin)
{
    ARRAY_SORT(&weighing->remainders, compare_remainders);
    double taken = 0;
    double last = 0;
    ARRAY_FOR_EACH(remainder, &weighing->remainders) {
        if (remainder->amount >= STRAGGLERS_SHARE * credit &&
            taken + remainder->amount <= (1 + margin) * credit)
            taken += last = remainder->amount;
        else if (remainder->amount < (1 - margin) * last || last == 0)
            remainder->amount = 0;
    }
    ARRAY_FOR_EACH(remainder, &weighing->remainders) {
        if (taken >= (1 - margin) * credit && remainder->amount > 0) {
            weighing->replaced[remainder->pool] += remainder->bytes;
            *remainder = (struct remainder){.pool = remainder->pool};
        }
    }
}

static void match_what_is_left(struct weighing *weighing)
{
    double bytes = 0;
    for (size_t class = UNKNOWN_SIZE_CLASS + 1; class < SIZE_CLASSES; class ++)
        bytes += (double)weighing->credit[class].bytes;
    ARRAY_FOR_EACH(remainder, &weighing->remainders)
        remainder->amount = (double)remainder->chunks.bytes;
    match_amount(weighing, bytes, REPLACED_BYTES_MARGIN);
    ARRAY_FOR_EACH(remainder, &weighing->remainders)
        remainder->amount = (double)remainder->chunks.blocks;
    match_amount(weighing, (double)weighing->credit[UNKNOWN_SIZE_CLASS].blocks,
                 REPLACED_COUNT_MARGIN);
}

static void weigh_process(struct weighing *weighing, const struct heap *heap)
{
    if (heap->older_frees.count == 0 || !gather_credit(weighing, heap))
        return;
    for (enum claim claim = 0; claim < CLAIM_COUNT; claim++)
        HEAP_FOR_EACH_BLOCK(block, heap)
            if (claim_of(&weighing->ledger->sites.items[block->site]) == claim)
                account_for(weighing, block, claim);
    match_what_is_left(weighing);
    number_set_deinit(&weighing->pools);
    ARRAY_FREE(&weighing->remainders);
}

static void deduct(struct site_row *row, double share)
{
    if (share >= REPLACED_SHARE) {
        site_row_note(row, SIGN_REPLACING);
    } else if (share >= PARTLY_REPLACED_SHARE && row->verdict == VERDICT_LEAK) {
        climb_scale(&row->judgement.climb, 1 - share);
        row->judgement.replaced_share = share;
    }
}

void weigh_older_frees(struct findings *findings, const struct ledger *ledger)
{
    /* Otherwise an unknown free may be of a block whose allocation went unseen. */
    if (!findings->trace.has_times || findings->trace.lost > 0 ||
        findings->totals.untracked_allocations > 0)
        return;
    size_t count = findings->members.count + 1;
    AUTO_FREE uint64_t *replaced = must_alloc(count, sizeof *replaced);
    struct weighing weighing = {findings, ledger, .replaced = replaced};
    ARRAY_FOR_EACH(heap, &ledger->heaps)
        weigh_process(&weighing, *heap);

    AUTO_FREE uint64_t *held = must_alloc(count, sizeof *held);
    ARRAY_FOR_EACH(row, &findings->members)
        held[(*row)->pool] += (*row)->site->held.bytes;
    ARRAY_FOR_EACH(row, &findings->members)
        if (may_be_replacing(*row) && replaced[(*row)->pool] > 0)
            deduct(*row, (double)replaced[(*row)->pool] / (double)held[(*row)->pool]);
}
