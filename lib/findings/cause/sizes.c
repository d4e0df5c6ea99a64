/* Garbage lives until the next collection, so its age proves nothing. But a block that is older
 * than some that were collected has been passed over:
 *
 *     size 2005    x x x x x x x|x x x x x x|o o o        x  freed at the next |
 *     size 1005    O O O O O O O|O O O O O O|o o o        O  passed over
 *
 * A size is kept if many of its blocks were, and far fewer were freed than the site's share of
 * frees would suggest. Where sizes vary too much for that, a whole class of them may be. */
#include "findings/cause/sizes.h"

#include "findings/verdict/thresholds.h"

struct size_counts {
    struct tally passed_over, passed_over_by_class, freed_by_class;
};

static void size_counts_deinit(struct size_counts *counts)
{
    tally_deinit(&counts->passed_over);
    tally_deinit(&counts->passed_over_by_class);
    tally_deinit(&counts->freed_by_class);
}

static bool may_hide_a_leak(const struct site_row *row)
{
    return row->smallest != row->largest && row->site->late_frees >= MANY_FREES &&
           row->first_birth < row->site->last_late_birth;
}

static uint64_t site_and_class(stack_id site, uint64_t size)
{
    return site_and_size(site, size_class_of(chunk_of_request(MIN(size, UINT32_MAX))));
}

static void count_sizes(const struct findings *findings, const struct tally *late_frees,
                        struct size_counts *counts)
{
    FOR_EACH_UNFREED(block, heap, findings) {
        const struct site_row *row = findings_site_of(findings, block);
        if (block->time < row->site->last_late_birth && may_hide_a_leak(row)) {
            tally_add(&counts->passed_over, site_and_size(block->site, block->size), 1);
            tally_add(&counts->passed_over_by_class, site_and_class(block->site, block->size), 1);
        }
    }
    for (size_t i = 0; i < late_frees->counts.count && counts->passed_over.counts.count > 0; i++) {
        uint64_t key = late_frees->keys.numbers.items[i];
        tally_add(&counts->freed_by_class, site_and_class((stack_id)(key >> 32), (uint32_t)key),
                  late_frees->counts.items[i]);
    }
}

static bool is_spared(const struct site *site, uint64_t passed_over, uint64_t freed)
{
    double share = (double)site->late_frees / (double)(site->late_frees + site->held.blocks);
    double expected = share * (double)(passed_over + freed);
    return expected >= TELLING_COUNT && (double)freed <= SPARED_SHARE * expected;
}

static bool is_kept(const struct site *site, const struct block *block,
                    const struct tally *late_frees, const struct size_counts *counts)
{
    uint64_t size = site_and_size(block->site, block->size);
    uint64_t class = site_and_class(block->site, block->size);
    return is_spared(site, tally_get(&counts->passed_over, size), tally_get(late_frees, size)) ||
           is_spared(site, tally_get(&counts->passed_over_by_class, class),
                     tally_get(&counts->freed_by_class, class));
}

static void split_where_sizes_are_kept(struct findings *findings, const struct tally *late_frees)
{
    CLEANUP(size_counts_deinit) struct size_counts counts = {0};
    count_sizes(findings, late_frees, &counts);
    if (counts.passed_over.counts.count == 0)
        return;
    FOR_EACH_UNFREED(block, heap, findings) {
        struct site_row *row = findings_site_of(findings, block);
        if (!may_hide_a_leak(row) || !is_kept(row->site, block, late_frees, &counts))
            continue;
        number_set_intern(&findings->kept_sizes, site_and_size(block->site, block->size));
        if (!row->split)
            row->split = must_alloc(1, sizeof *row->split);
    }
}

static void start_parts(struct site_row *row)
{
    for (enum part part = 0; part < PART_COUNT; part++) {
        struct site_row *started = &row->split->rows[part];
        *started = *row;
        started->site = &row->split->sites[part];
        started->split = NULL;
        started->is_part = true;
        started->smallest = UINT64_MAX;
        started->largest = 0;
    }
}

static void add_to_part(const struct findings *findings, const struct heap *heap,
                        const struct block *block)
{
    struct site_split *split = findings_site_of(findings, block)->split;
    struct site_row *part = findings_member_of(findings, block);
    part->smallest = MIN(part->smallest, block->size);
    part->largest = MAX(part->largest, block->size);
    site_split_add(split, (enum part)(part - split->rows), block->time,
                   (struct holding){findings_amount_of(findings, block).bytes, 1},
                   heap->is_ended_child);
}

static void fill_parts(struct findings *findings)
{
    struct birth {
        nanoseconds time;
        const struct block *block;
        const struct heap *heap;
    };
    AUTO_FREE ARRAY(struct birth) births = {0};
    FOR_EACH_UNFREED(block, heap, findings)
        if (findings_site_of(findings, block)->split)
            ARRAY_PUSH(&births, (struct birth){block->time, block, *heap});
    ARRAY_SORT(&births, compare_times);
    ARRAY_FOR_EACH(birth, &births)
        add_to_part(findings, birth->heap, birth->block);
}

static void judge_parts(struct findings *findings, const struct judging *judging)
{
    findings_list_members(findings);
    AUTO_FREE site_row_array parts = {0};
    AUTO_FREE uint32_t *part_of_member = must_alloc(findings->members.count, sizeof(uint32_t));
    ARRAY_FOR_EACH(member, &findings->members) {
        part_of_member[(*member)->member] = (*member)->is_part ? (uint32_t)parts.count : NO_ID;
        if ((*member)->is_part)
            ARRAY_PUSH(&parts, *member);
    }
    judge_rows(judging, &parts, part_of_member);
}

void split_by_size(struct findings *findings, const struct judging *judging)
{
    split_where_sizes_are_kept(findings, &judging->ledger->late_frees);
    if (findings->kept_sizes.numbers.count == 0)
        return;
    ARRAY_FOR_EACH(row, &findings->sites)
        if (row->split)
            start_parts(row);
    fill_parts(findings);
    ARRAY_FOR_EACH(row, &findings->sites) {
        struct site *sites = row->split ? row->split->sites : NULL;
        if (sites && sites[PART_REST].held.blocks == 0)
            site_row_unsplit(row); /* all that it holds is kept: nothing hides it */
        else if (sites)
            site_split_finish(row->site, row->split);
    }
    judge_parts(findings, judging);
    ARRAY_FOR_EACH(row, &findings->sites)
        if (row->split && row->split->rows[PART_KEPT].verdict != VERDICT_LEAK)
            site_row_unsplit(row);
    findings_list_members(findings);
}
