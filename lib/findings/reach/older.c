#include "findings/reach/older.h"

#include "findings/verdict/thresholds.h"

#define MAX_LIKENESSES 256

/* A kind's older blocks, as they are shared among its claims by their numbers of blocks. */
struct portion {
    uint64_t claimed, served; /* traced blocks */
    uint64_t given;           /* older blocks */
};

/* Takes in older blocks of kinds that no traced block has, if they are like the claim's. */
struct likeness {
    const struct claim *claim;
    uint64_t smallest, largest;
    uint64_t most_blocks;
};

typedef ARRAY(struct likeness) likeness_array;

static const struct block_kind *kind_of(const struct scan_sum *closing, const struct claim *claim)
{
    return &closing->result.kinds.items[claim->kind];
}

static struct holding older_amount(const struct scan_sum *closing, const struct block_kind *kind,
                                   uint64_t blocks)
{
    return (struct holding){blocks * closing->result.groups.items[kind->group].size, blocks};
}

static void give(const struct scan_sum *closing, const struct block_kind *kind, uint64_t blocks,
                 const struct claim *claim)
{
    if (!claim->row)
        return;
    struct reach *reach = &claim->row->reach;
    struct holding amount = older_amount(closing, kind, blocks);
    reach->older = holding_plus(reach->older, amount);
    if (kind->is_lost)
        reach->older_lost = holding_plus(reach->older_lost, amount);
}

/* One block that a stray pointer keeps says nothing of what else that pointer's holder has. */
static bool is_telling(const struct scan_sum *closing, const struct claim *claim)
{
    const struct block_kind *kind = kind_of(closing, claim);
    return kind->is_lost || !claim->row ||
           claim->row->reach.holder == &closing->result.holders.items[kind->owner];
}

static void share_out_older(const struct scan_sum *closing, const claim_array *claims,
                            struct portion *portions)
{
    ARRAY_FOR_EACH(claim, claims)
        portions[claim->kind].claimed += is_telling(closing, claim) ? claim->held.blocks : 0;
    ARRAY_FOR_EACH(claim, claims) {
        if (!is_telling(closing, claim))
            continue;
        const struct block_kind *kind = kind_of(closing, claim);
        struct portion *portion = &portions[claim->kind];
        portion->served += claim->held.blocks;
        uint64_t due =
            (uint64_t)((unsigned __int128)kind->older * portion->served / portion->claimed);
        give(closing, kind, due - portion->given, claim);
        portion->given = due;
    }
}

/* A few blocks of any kind are in a chunk that was too tight to split, or in a structure that was
 * only half made or half let go. */
static struct likeness rare_variants_of(const struct scan_sum *closing, const struct claim *claim)
{
    const struct block_kind *kind = kind_of(closing, claim);
    uint64_t size = closing->result.groups.items[kind->group].size;
    double blocks = (double)(kind->older + claim->held.blocks);
    return (struct likeness){claim, size, size + BLOCK_OVERHEAD,
                             (uint64_t)(RARE_VARIANT_SHARE * blocks)};
}

/* Of a site with blocks of many kinds, the trace has seen only some. */
static struct likeness all_sizes_of(const struct claim *claim)
{
    return (struct likeness){
        claim, claim->row->smallest,
        MAX(claim->row->largest + BLOCK_OVERHEAD, claim->row->reach.largest_usable), UINT64_MAX};
}

static int compare_likenesses(const void *left, const void *right)
{
    const struct likeness *a = left;
    const struct likeness *b = right;
    return COMPARE(b->most_blocks, a->most_blocks) ?: COMPARE(b->claim->held.blocks, a->claim->held.blocks) ?: COMPARE(a->claim, b->claim);
}

static likeness_array list_likenesses(const struct scan_sum *closing, const claim_array *claims)
{
    likeness_array likenesses = {0};
    const struct claim *typical = NULL;
    size_t kinds = 0;
    ARRAY_FOR_EACH(claim, claims) {
        if (is_telling(closing, claim)) {
            ARRAY_PUSH(&likenesses, rare_variants_of(closing, claim));
            typical = kinds++ == 0 || claim->held.blocks > typical->held.blocks ? claim : typical;
        }
        if (claim != ARRAY_LAST(claims) && claim[1].row == claim->row)
            continue;
        if (claim->row && kinds >= VARIED_KINDS)
            ARRAY_PUSH(&likenesses, all_sizes_of(typical));
        kinds = 0;
    }
    ARRAY_SORT(&likenesses, compare_likenesses);
    likenesses.count = MIN(likenesses.count, MAX_LIKENESSES);
    return likenesses;
}

static bool fits(const struct scan_sum *closing, const struct block_kind *kind,
                 const struct likeness *likeness)
{
    const struct scan_result *result = &closing->result;
    const struct block_kind *known = kind_of(closing, likeness->claim);
    const struct scan_group *group = &result->groups.items[kind->group];
    if (kind->is_lost != known->is_lost || kind->older > likeness->most_blocks ||
        group->size < likeness->smallest || group->size > likeness->largest ||
        strcmp(group->type ?: "", result->groups.items[known->group].type ?: "") != 0)
        return false;
    return kind->is_lost
               ? result->losses.items[kind->owner].shape == result->losses.items[known->owner].shape
               : kind->owner == known->owner;
}

static bool give_by_likeness(const struct scan_sum *closing, const struct block_kind *kind,
                             const likeness_array *likenesses)
{
    ARRAY_FOR_EACH(likeness, likenesses) {
        if (fits(closing, kind, likeness)) {
            give(closing, kind, kind->older, likeness->claim);
            return true;
        }
    }
    return false;
}

/* `of_group` has what is unmatched in each so far. */
static void add_unmatched(struct scan_summary *scan, const struct block_kind *kind,
                          struct holding *of_group)
{
    struct holding amount = older_amount(&scan->closing, kind, kind->older);
    scan->unmatched = holding_plus(scan->unmatched, amount);
    of_group[kind->group] = holding_plus(of_group[kind->group], amount);
    if (of_group[kind->group].bytes > scan->unmatched_in_group.bytes) {
        scan->unmatched_in_group = of_group[kind->group];
        scan->unmatched_group = &scan->closing.result.groups.items[kind->group];
    }
}

void attribute_older_blocks(struct findings *findings, const claim_array *claims, bool is_filtered)
{
    struct scan_summary *scan = &findings->scan;
    const struct scan_sum *closing = &scan->closing;
    AUTO_FREE struct portion *portions =
        must_alloc(closing->result.kinds.count + 1, sizeof *portions);
    AUTO_FREE struct holding *of_group =
        must_alloc(closing->result.groups.count + 1, sizeof *of_group);
    AUTO_FREE likeness_array likenesses = list_likenesses(closing, claims);
    share_out_older(closing, claims, portions);
    for (size_t i = 0; i < closing->result.kinds.count; i++) {
        const struct block_kind *kind = &closing->result.kinds.items[i];
        bool is_matched = portions[i].claimed > 0 || give_by_likeness(closing, kind, &likenesses);
        if (!is_matched && kind->is_lost && !is_filtered)
            add_unmatched(scan, kind, of_group);
    }
    scan->lost = scan->unmatched;
    ARRAY_FOR_EACH(row, &findings->members)
        scan->lost =
            holding_plus(scan->lost, holding_plus((*row)->reach.lost, (*row)->reach.older_lost));
}
