#include "findings/cause/pools.h"

#include "findings/cause/pace.h"
#include "findings/verdict/thresholds.h"

/* What the sites of a pool have in common. The less that is, the more evidence it takes. */
enum bond {
    SAME_BRANCH, /* only among samples, which no one line has enough of */
    SAME_LINE_AND_SIZE,
    SAME_LINE,
    SAME_CALLERS, /* tried where the line alone, which may be an unknown wrapper's, says nothing */
    SAME_FUNCTION,
    SAME_CALLER,
    SAME_PROGRAM,
    BOND_COUNT,
};

/* A site with that bond. One that holds nothing has no row, but shows how long blocks live. */
struct relative {
    uint64_t key;
    const struct site *site;
    struct site_row *row;
    size_t order;
};

struct family {
    const struct relative *items;
    size_t count;
};

struct pool {
    site_row_array members;
    size_t leaks; /* members that are one by themselves */
    bool is_steady;
    struct site site;
    struct site_row row;
};

typedef ARRAY(struct pool) pool_array;

struct pooling {
    struct findings *findings;
    const struct judging *judging;
    struct code_index *code;
    enum bond bond;
    ARRAY(struct relative) relatives;
    pool_array pools;
    pool_array undecided; /* these wait, in case a looser bond settles their members */
};

static uint64_t key_of(const struct pooling *pooling, stack_id stack, uint64_t size)
{
    struct near_code code = code_near(pooling->code, stack);
    const uint64_t keys[BOND_COUNT] = {
        [SAME_LINE_AND_SIZE] = hash_mix(code.line, size),
        [SAME_LINE] = code.line,
        [SAME_CALLERS] = code.with_two_callers,
        [SAME_FUNCTION] = code.function,
        [SAME_CALLER] = code.caller,
    };
    return keys[pooling->bond];
}

static int compare_relatives(const void *left, const void *right)
{
    const struct relative *a = left;
    const struct relative *b = right;
    return COMPARE(a->key, b->key) ?: COMPARE(a->order, b->order);
}

static void add_relative(struct pooling *pooling, stack_id stack, uint64_t size,
                         const struct site *site, struct site_row *row)
{
    if (pooling->bond == SAME_BRANCH && !(row && row->branch))
        return;
    uint64_t key = pooling->bond == SAME_BRANCH ? row->branch : key_of(pooling, stack, size);
    ARRAY_PUSH(&pooling->relatives, (struct relative){key, site, row, pooling->relatives.count});
}

static void list_relatives(struct pooling *pooling)
{
    const struct findings *findings = pooling->findings;
    pooling->relatives.count = 0;
    ARRAY_FOR_EACH(member, &findings->members) {
        struct site_row *row = *member;
        if (row->pooled_with == 0 &&
            (pooling->bond != SAME_LINE_AND_SIZE || row->smallest == row->largest))
            add_relative(pooling, row->stack, row->smallest, row->site, row);
    }
    ARRAY_FOR_EACH(cleared, &findings->cleared_sites) {
        const struct site *site = &pooling->judging->ledger->sites.items[cleared->stack];
        if (site->late_frees > 0)
            add_relative(pooling, cleared->stack, site->allocated_bytes / site->allocations, site,
                         NULL);
    }
    ARRAY_SORT(&pooling->relatives, compare_relatives);
}

static bool is_leak(const struct site_row *row)
{
    return row->verdict == VERDICT_LEAK;
}

/* Among many small sites, some look like leaks by themselves, and are pieces all the same. */
static bool stands_alone(const struct site_row *row)
{
    return is_leak(row) && row->site->held.blocks >= FEW_SURVIVORS;
}

/* Through a looser bond, unrelated leaks would be taken for one. */
static bool takes_leaks(const struct pooling *pooling)
{
    return pooling->bond <= SAME_LINE_AND_SIZE || pooling->bond == SAME_CALLERS;
}

static bool may_join(const struct pooling *pooling, const struct site_row *row)
{
    if (is_leak(row))
        return row->judgement.reason == REASON_SURVIVORS_PILE_UP &&
               (takes_leaks(pooling) || !stands_alone(row));
    const unsigned explained = 1U << SIGN_REPLACING | 1U << SIGN_ONCE_A_PROCESS;
    return !(row->judgement.signs & explained) &&
           site_row_has_old_survivor(row, pooling->findings->activity);
}

/* Two leaks of which one ends as the other begins would count twice. */
static bool has_handover(const site_row_array *rows)
{
    nanoseconds first_start = UINT64_MAX, first_stop = UINT64_MAX;
    nanoseconds last_start = 0;
    ARRAY_FOR_EACH(row, rows) {
        first_start = MIN(first_start, (*row)->judgement.climb.start);
        last_start = MAX(last_start, (*row)->judgement.climb.start);
        first_stop = MIN(first_stop, (*row)->judgement.climb.stop);
    }
    return first_stop <= last_start ||
           (double)(first_stop - last_start) < BRIEF_SHARE * (double)(first_stop - first_start);
}

static bool belongs(const struct pooling *pooling, const struct pool *pool, const struct pace *pace,
                    const struct site_row *row)
{
    /* A few samples come when chance has it, and say nothing of a pace. */
    if (pooling->bond == SAME_BRANCH && row->estimate.samples < FEW_SAMPLES)
        return true;
    if (is_leak(row))
        return takes_leaks(pooling) || !pace_is_major(pace, row);
    /* Beside a leak, a small site of another size is more likely a bystander. */
    if (pooling->bond == SAME_CALLERS && pool->leaks > 0 && !pace_is_major(pace, row))
        return false;
    return pace_admits(pace, row);
}

static size_t count_leaks(const site_row_array *rows)
{
    size_t count = 0;
    ARRAY_FOR_EACH(row, rows)
        count += is_leak(*row);
    return count;
}

static void admit_members(const struct pooling *pooling, struct pool *pool)
{
    CLEANUP(pace_deinit) struct pace pace;
    pace_init(&pace, &pool->members, pooling->findings->activity);
    ARRAY_KEEP_IF(row, &pool->members, belongs(pooling, pool, &pace, *row));
    pool->leaks = count_leaks(&pool->members);
    if (pool->members.count == 0)
        return;
    pace_deinit(&pace);
    pace_init(&pace, &pool->members, pooling->findings->activity);
    pool->is_steady = pace_is_kept_up(&pace);
}

static void add_lives(struct site *sum, const struct site *site)
{
    sum->history.first_time = MIN(sum->history.first_time, site->history.first_time);
    sum->longest_life = MAX(sum->longest_life, site->longest_life);
    sum->frees += site->frees;
    if (site->late_frees == 0)
        return;
    sum->first_late_free = MIN(sum->first_late_free, site->first_late_free);
    sum->last_late_free = MAX(sum->last_late_free, site->last_late_free);
    sum->last_late_birth = MAX(sum->last_late_birth, site->last_late_birth);
    sum->late_frees += site->late_frees;
}

/* With a stack for each block, a full cache is sites that never freed and sites that hold nothing.
 * So the relatives' lives count too, unless they are too few to explain the pool. */
static void add_up(struct pool *pool, struct family family)
{
    struct site members = {.history.first_time = UINT64_MAX, .first_late_free = UINT64_MAX};
    ARRAY_FOR_EACH(member, &pool->members)
        members.held = holding_plus(members.held, (*member)->site->held);
    struct site relatives = members;
    ARRAY_FOR_EACH(member, &pool->members)
        add_lives(&members, (*member)->site);
    ARRAY_FOR_EACH(relative, &family)
        add_lives(&relatives, relative->site);
    bool are_few = (double)relatives.late_frees <= STRAGGLERS_SHARE * (double)members.held.blocks;
    pool->site = are_few ? members : relatives;
}

static void form_pool(struct pooling *pooling, struct family family)
{
    struct pool pool = {0};
    ARRAY_FOR_EACH(relative, &family)
        if (relative->row && may_join(pooling, relative->row))
            ARRAY_PUSH(&pool.members, relative->row);
    pool.leaks = count_leaks(&pool.members);
    if (pool.members.count > MAX(pool.leaks, 1))
        admit_members(pooling, &pool);
    bool is_settled = pool.members.count == pool.leaks && pooling->bond != SAME_BRANCH &&
                      !(takes_leaks(pooling) && has_handover(&pool.members));
    if (pool.members.count < 2 || is_settled) {
        ARRAY_FREE(&pool.members);
        return;
    }
    add_up(&pool, family);
    ARRAY_PUSH(&pooling->pools, pool);
}

static double gain_between(struct family family, nanoseconds from, nanoseconds to)
{
    double gain = 0;
    ARRAY_FOR_EACH(relative, &family)
        gain += (double)history_held_at(&relative->site->history, to).bytes -
                (double)history_held_at(&relative->site->history, from).bytes;
    return gain;
}

/* Where the stack of a full cache has changed, the new site gains what the old one loses. */
static void doubt_successors(struct family family)
{
    uint64_t late_frees = 0;
    ARRAY_FOR_EACH(relative, &family)
        late_frees += relative->site->late_frees;
    size_t tries = 0;
    ARRAY_FOR_EACH(relative, &family) {
        struct site_row *row = relative->row;
        if (!row || !is_leak(row) || row->site->late_frees > 0 ||
            (double)late_frees < REPLACED_SHARE * (double)row->site->held.blocks ||
            tries++ >= FEW_COPIES)
            continue;
        const struct climb *climb = &row->judgement.climb;
        nanoseconds middle = climb->start + (climb->stop - climb->start) / 2;
        double little = (1 - REPLACED_SHARE) * climb->total / 2;
        if (gain_between(family, climb->start, middle) < little &&
            gain_between(family, middle, climb->stop) < little)
            site_row_note(row, SIGN_REPLACING);
    }
}

static void form_pools(struct pooling *pooling)
{
    list_relatives(pooling);
    const struct relative *all = pooling->relatives.items;
    for (size_t first = 0, end = 0; first < pooling->relatives.count; first = end) {
        while (end < pooling->relatives.count && all[end].key == all[first].key)
            end++;
        struct family family = {&all[first], end - first};
        if (family.count > 1 && pooling->bond == SAME_LINE_AND_SIZE)
            doubt_successors(family);
        if (family.count > 1)
            form_pool(pooling, family);
    }
}

static void judge_pools(struct pooling *pooling)
{
    size_t count = pooling->findings->members.count;
    AUTO_FREE uint32_t *pool_of_member = must_resize(NULL, count, sizeof *pool_of_member);
    memset(pool_of_member, 0xff, count * sizeof *pool_of_member);
    AUTO_FREE site_row_array rows = {0};
    ARRAY_FOR_EACH(pool, &pooling->pools) {
        ARRAY_FOR_EACH(member, &pool->members)
            pool_of_member[(*member)->member] = (uint32_t)rows.count;
        pool->row.site = &pool->site;
        pool->row.pooled_with = (uint32_t)pool->members.count - 1;
        ARRAY_PUSH(&rows, &pool->row);
    }
    judge_rows(pooling->judging, &rows, pool_of_member);
}

/* Start-up and warming up also reach one new site after another, but not for long. */
static bool is_convincing(const struct pooling *pooling, const struct pool *pool)
{
    const struct climb *climb = &pool->row.judgement.climb;
    const struct activity *activity = pooling->findings->activity;
    bool has_lasted = climb->stop - climb->start >= LASTING_SPAN;
    bool is_alike = pooling->bond <= SAME_LINE_AND_SIZE ||
                    (pooling->bond <= SAME_CALLERS && pool->members.count <= FEW_COPIES);
    if (pool->leaks > 0 && (takes_leaks(pooling) || !is_leak(&pool->row)))
        return is_leak(&pool->row);
    if (is_alike)
        return climb->shape >= SHAPE_PAUSED &&
               (has_lasted || !pooling->judging->circumstances.saw_start);
    return climb->shape == SHAPE_GROWING && has_lasted && pool->is_steady &&
           climb->blocks >= MIXED_POOL_BLOCKS && pool->members.count > FEW_COPIES &&
           (double)activity_between(activity, climb->start, climb->stop) >=
               MIXED_POOL_TIME_SHARE * (double)activity_length(activity);
}

/* A leak repeats itself. Unlike sites that each allocate once are code that runs for the first
 * time. */
static bool has_only_newcomers(const struct pool *pool)
{
    const struct climb *climb = &pool->row.judgement.climb;
    size_t recurring = 0;
    ARRAY_FOR_EACH(row, &pool->members)
        recurring += (double)((*row)->last_birth - (*row)->first_birth) >
                     BRIEF_SHARE * (double)(climb->stop - climb->start);
    return (double)recurring < RECURRING_SHARE * (double)pool->members.count;
}

static void adopt(const struct pool *pool)
{
    const struct holding *all = &pool->site.held;
    ARRAY_FOR_EACH(member, &pool->members) {
        struct site_row *row = *member;
        const struct holding *own = &row->site->held;
        row->judgement = pool->row.judgement;
        climb_scale(&row->judgement.climb,
                    all->bytes > 0 ? (double)own->bytes / (double)all->bytes : 0);
        row->verdict = pool->row.verdict;
        row->processes = pool->row.processes;
        row->pool = pool->members.items[0]->member;
        row->pooled_with = pool->row.pooled_with;
    }
}

static void settle_pools(struct pooling *pooling)
{
    ARRAY_FOR_EACH(pool, &pooling->pools) {
        if (!is_convincing(pooling, pool))
            continue;
        if (pooling->bond > SAME_FUNCTION && pool->leaks == 0 && has_only_newcomers(pool))
            site_row_note(&pool->row, SIGN_WARMING_UP);
        if (is_leak(&pool->row) || reason_explains_growth(pool->row.judgement.reason)) {
            adopt(pool);
        } else {
            ARRAY_PUSH(&pooling->undecided, *pool);
            pool->members = (site_row_array){0};
        }
    }
    ARRAY_FREE_EACH(pool, &pooling->pools, ARRAY_FREE(&pool->members));
}

static bool is_untaken(const struct pool *pool)
{
    ARRAY_FOR_EACH(row, &pool->members)
        if ((*row)->pooled_with > 0)
            return false;
    return true;
}

void pool_sites(struct findings *findings, const struct judging *judging, struct code_index *code)
{
    ARRAY_FOR_EACH(member, &findings->members)
        (*member)->pool = (*member)->member;
    if (!findings->trace.has_times || findings->members.count == 0)
        return;
    struct pooling pooling = {findings, judging, code, .bond = SAME_BRANCH};
    for (; pooling.bond < BOND_COUNT; pooling.bond++) {
        form_pools(&pooling);
        if (pooling.pools.count > 0)
            judge_pools(&pooling);
        settle_pools(&pooling);
    }
    ARRAY_FOR_EACH(pool, &pooling.undecided)
        if (is_untaken(pool))
            adopt(pool);
    ARRAY_FREE_EACH(pool, &pooling.undecided, ARRAY_FREE(&pool->members));
    ARRAY_FREE(&pooling.relatives);
}
