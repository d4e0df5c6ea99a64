#include "findings/periods.h"

#include "findings/verdict/rhythm.h"

#include <math.h>

struct pool_rhythm {
    uint64_t blocks;
    struct rhythm *rhythm;
    double period;
};

static bool piles_up(const struct site_row *row)
{
    return row->verdict == VERDICT_LEAK && row->judgement.reason != REASON_BLOCK_GROWS;
}

/* Returns whether there is any. */
static bool start_rhythms(const struct findings *findings, struct pool_rhythm *pools)
{
    bool has_any = false;
    ARRAY_FOR_EACH(row, &findings->members)
        pools[(*row)->pool].blocks += (*row)->site->held.blocks;
    ARRAY_FOR_EACH(row, &findings->members) {
        struct pool_rhythm *pool = &pools[(*row)->pool];
        const struct climb *climb = &(*row)->judgement.climb;
        if (!piles_up(*row) || pool->rhythm)
            continue;
        pool->rhythm = must_alloc(1, sizeof *pool->rhythm);
        rhythm_init(pool->rhythm, climb->start, climb->stop, pool->blocks);
        has_any = true;
    }
    return has_any;
}

void find_periods(struct findings *findings)
{
    AUTO_FREE struct pool_rhythm *pools = must_alloc(findings->members.count + 1, sizeof *pools);
    if (start_rhythms(findings, pools)) {
        FOR_EACH_UNFREED(block, heap, findings) {
            struct rhythm *rhythm = pools[findings_member_of(findings, block)->pool].rhythm;
            if (rhythm)
                rhythm_add(rhythm, block->time);
        }
    }
    ARRAY_FOR_EACH(row, &findings->members) {
        struct pool_rhythm *pool = &pools[(*row)->pool];
        if (pool->rhythm) {
            pool->period = rhythm_period(pool->rhythm);
            rhythm_deinit(pool->rhythm);
            free(pool->rhythm);
            pool->rhythm = NULL;
        }
        (*row)->period = piles_up(*row) ? pool->period : NAN;
    }
}
