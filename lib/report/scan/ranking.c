#include "report/scan/ranking.h"

#include <math.h>

#define MINOR_KIND 30 /* so many times lighter than the heaviest */

static int compare_rows(const void *left, const void *right)
{
    const struct ranked_row *a = left;
    const struct ranked_row *b = right;
    return COMPARE(fmax(b->bytes_per_second, 0), fmax(a->bytes_per_second, 0))
               ?: COMPARE(b->bytes, a->bytes)
               ?: COMPARE(b->is_loss, a->is_loss) ?: COMPARE(a->index, b->index);
}

ranking rank_rows(const struct scan_result *result, const struct scan_difference *gains,
                  enum scan_table first, enum scan_table last)
{
    ranking rows = {0};
    for (enum scan_table table = first; table <= last; table++)
        for (uint32_t i = 0; i < count_rows(result, table); i++)
            ARRAY_PUSH(&rows, (struct ranked_row){i, table == SCAN_LOSSES,
                                                  amount_of_row(result, table, i).bytes,
                                                  rate_of_row(gains, table, i)});
    ARRAY_SORT(&rows, compare_rows);
    return rows;
}

struct weighed_kind {
    struct scan_step step;
    double weight, heaviest; /* in all, and of the step's own group */
};

static void add_blocks(struct weighed_kind *sum, const struct block_kind *kind, uint64_t size,
                       double weight)
{
    struct scan_step *step = &sum->step;
    if (step->amount.blocks == 0 || weight > sum->heaviest) {
        sum->heaviest = weight;
        step->group = kind->group;
    }
    step->min_size = step->amount.blocks ? MIN(step->min_size, size) : size;
    step->max_size = MAX(step->max_size, size);
    step->amount.blocks += kind->blocks;
    step->amount.bytes += kind->blocks * size;
    sum->weight += weight;
}

static int compare_weights(const void *left, const void *right)
{
    const struct weighed_kind *a = left;
    const struct weighed_kind *b = right;
    return COMPARE(b->weight, a->weight) ?: COMPARE(a->step.group, b->step.group);
}

struct scan_path leading_kinds(const struct scan_result *result,
                               const struct scan_difference *gains, uint32_t holder, size_t limit)
{
    const bool grows = gains->of_kind && rate_of_row(gains, SCAN_HOLDERS, holder) > 0;
    CLEANUP(number_set_deinit) struct number_set keys = {0};
    AUTO_FREE ARRAY(struct weighed_kind) sums = {0};
    const uint32_t end = block_kinds_find(&result->kinds, (struct block_kind){.owner = holder + 1});
    for (uint32_t i = block_kinds_find(&result->kinds, (struct block_kind){.owner = holder});
         i < end; i++) {
        const struct block_kind *kind = &result->kinds.items[i];
        const struct scan_group *group = &result->groups.items[kind->group];
        const uint64_t key =
            group->type ? hash_bytes(group->type, strlen(group->type)) : size_class(group->size);
        add_blocks(ARRAY_AT_GROWING(&sums, number_set_intern(&keys, key)), kind, group->size,
                   grows ? gains->of_kind[i] : (double)(kind->blocks * group->size));
    }
    ARRAY_SORT(&sums, compare_weights);
    struct scan_path leading = {0};
    ARRAY_FOR_EACH(sum, &sums)
        if (leading.count < MIN(limit, MAX_PATH_STEPS) &&
            sum->weight >= sums.items[0].weight / MINOR_KIND)
            leading.steps[leading.count++] = sum->step;
    return leading;
}

uint32_t fastest_holder_of_group(const struct scan_result *result,
                                 const struct scan_difference *gains, uint32_t group)
{
    uint32_t holder = NO_ID;
    double most = 0;
    for (size_t i = 0; i < result->kinds.count && gains->of_kind; i++) {
        const struct block_kind *kind = &result->kinds.items[i];
        if (kind->group == group && !kind->is_lost && gains->of_kind[i] > most) {
            most = gains->of_kind[i];
            holder = kind->owner;
        }
    }
    return holder;
}
