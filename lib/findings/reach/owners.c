#include "findings/reach/owners.h"

#include "findings/reach/claims.h"
#include "findings/verdict/thresholds.h"

#include <math.h>

/* The bytes of one finding that one row has. */
struct row_link {
    uint32_t row, finding;
    double bytes, blocks;
};

struct links {
    ARRAY(struct row_link) list;
    struct number_set keys;
};

static void links_deinit(struct links *links)
{
    ARRAY_FREE(&links->list);
    number_set_deinit(&links->keys);
}

static void add_link(struct links *links, uint32_t row, uint32_t finding, double bytes,
                     double blocks)
{
    struct row_link *link = ARRAY_AT_GROWING(
        &links->list, number_set_intern(&links->keys, (uint64_t)row << 32 | finding));
    *link = (struct row_link){row, finding, link->bytes + bytes, link->blocks + blocks};
}

static uint32_t index_of_owner(struct account *account, const struct block_kind *kind,
                               uint32_t owner)
{
    const struct account_row *row = account_row_of_owner(account, table_of_owner(kind), owner);
    return row ? (uint32_t)(row - account->rows.items) : NO_ID;
}

/* For each kind of the closing scan, which may be earlier than the account's. */
static uint32_t *find_rows_of_kinds(struct findings *findings)
{
    const struct scan_result *results[] = {&findings->scan.change.latest.result,
                                           &findings->scan.closing.result};
    CLEANUP(row_keys_deinit) struct row_keys keys;
    row_keys_init(&keys, results, COUNT_OF(results));
    uint32_t *rows = must_alloc(results[1]->kinds.count + 1, sizeof *rows);
    for (enum scan_table table = SCAN_HOLDERS; table <= SCAN_LOSSES; table++) {
        AUTO_FREE uint32_t *owners = must_alloc(keys.count[table] + 1, sizeof *owners); /* plus 1 */
        for (size_t i = count_rows(results[0], table); i > 0; i--)
            owners[keys.results.items[0].of[table][i - 1]] = (uint32_t)i;
        ARRAY_FOR_EACH(kind, &results[1]->kinds) {
            if (table_of_owner(kind) != table)
                continue;
            const uint32_t owner = owners[keys.results.items[1].of[table][kind->owner]];
            rows[kind - results[1]->kinds.items] =
                owner ? index_of_owner(&findings->conclusion.account, kind, owner - 1) : NO_ID;
        }
    }
    return rows;
}

static uint64_t key_of_size(const struct scan_result *result, const struct block_kind *kind)
{
    return size_class(result->groups.items[kind->group].size) << 1 | kind->is_lost;
}

/* What a short trace saw being built may have gone to another holder since. So a row that no leak
 * claims goes to the leaks that make blocks of the sizes that it gained. */
static void link_by_sizes(struct findings *findings, struct links *links,
                          const struct number_set *sizes, const uint32_t *leak_of_size)
{
    struct account *account = &findings->conclusion.account;
    const struct scan_change *change = &findings->scan.change;
    const block_kinds *kinds = &change->latest.result.kinds;
    AUTO_FREE bool *has_leak = must_alloc(account->rows.count, sizeof *has_leak);
    ARRAY_FOR_EACH(link, &links->list)
        has_leak[link->row] |= findings->list.items[link->finding].verdict == VERDICT_LEAK;
    CLEANUP(links_deinit) struct links more = {0};
    for (size_t i = 0; i < kinds->count && change->gains.of_kind; i++) {
        const uint32_t row = index_of_owner(account, &kinds->items[i], kinds->items[i].owner);
        const uint32_t size =
            number_set_find(sizes, key_of_size(&change->latest.result, &kinds->items[i]));
        if (size != NO_ID && !has_leak[row] && change->gains.of_kind[i] > 0)
            add_link(&more, row, leak_of_size[size], change->gains.of_kind[i], 0);
    }
    ARRAY_FOR_EACH(link, &more.list)
        if (link->bytes >=
            fmax(LARGE_BYTES, LEVEL_SHARE * account->rows.items[link->row].gained_bytes))
            add_link(links, link->row, link->finding, link->bytes, 0);
}

static struct links link_findings(struct findings *findings)
{
    struct links all = {0};
    const struct scan_summary *scan = &findings->scan;
    if (findings->conclusion.account.first_kind == 0)
        return all;
    AUTO_FREE uint32_t *rows = find_rows_of_kinds(findings);
    CLEANUP(number_set_deinit) struct number_set sizes = {0};
    AUTO_FREE ARRAY(uint32_t) leak_of_size = {0};
    FOR_EACH_UNFREED(block, heap, findings) {
        const uint32_t kind = kind_of_block(scan, scan_of_heap(scan, *heap), block);
        const uint32_t finding = findings_member_of(findings, block)->finding;
        const struct holding amount = findings_amount_of(findings, block);
        if (kind != NO_ID && rows[kind] != NO_ID)
            add_link(&all, rows[kind], finding, (double)amount.bytes + 1, (double)amount.blocks);
        if (kind == NO_ID || findings->list.items[finding].verdict != VERDICT_LEAK)
            continue;
        const uint32_t size = number_set_intern(
            &sizes, key_of_size(&scan->closing.result, &scan->closing.result.kinds.items[kind]));
        if (size >= leak_of_size.count)
            ARRAY_PUSH(&leak_of_size, finding);
        else
            leak_of_size.items[size] = MIN(leak_of_size.items[size], finding);
    }
    /* A stale word keeps a few blocks of any finding. */
    struct links links = {0};
    ARRAY_FOR_EACH(link, &all.list)
        if (findings->conclusion.account.rows.items[link->row].kind == ROW_LOST ||
            link->bytes >=
                STRAY_HOLDER_SHARE * (double)findings->list.items[link->finding].reach.tested.bytes)
            add_link(&links, link->row, link->finding, link->bytes, link->blocks);
    links_deinit(&all);
    if (scan->change.outlasts_trace && leak_of_size.count > 0)
        link_by_sizes(findings, &links, &sizes, leak_of_size.items);
    return links;
}

static double traceable_gain(const struct account_row *row)
{
    return fmax(row->gained_bytes - fmax(row->gained_in_pools, 0), 0);
}

/* For each finding that leaks: its part of what its rows gained. */
static double *divide_gains(const struct findings *findings, const struct links *links)
{
    const struct account *account = &findings->conclusion.account;
    AUTO_FREE double *claimed = must_alloc(account->rows.count, sizeof *claimed);
    double *gains = must_alloc(findings->list.count + 1, sizeof *gains);
    ARRAY_FOR_EACH(link, &links->list)
        if (findings->list.items[link->finding].verdict == VERDICT_LEAK)
            claimed[link->row] += link->bytes;
    ARRAY_FOR_EACH(link, &links->list)
        if (findings->list.items[link->finding].verdict == VERDICT_LEAK)
            gains[link->finding] +=
                traceable_gain(&account->rows.items[link->row]) * link->bytes / claimed[link->row];
    return gains;
}

/* Whether the scans saw the leak's growth. In a saw-tooth only a whole trace does. */
static bool scans_measure(const struct findings *findings, const struct finding *finding,
                          double gain)
{
    const bool trace_is_whole = !findings->scan.change.outlasts_trace;
    return finding->reach.is_compared &&
           gain >= fmin(LARGE_BYTES, MINOR_SHARE * finding->judgement.climb.grown) &&
           !(trace_is_whole && findings->conclusion.account.trend.swings);
}

/* What its blocks take in the allocator, for each byte that was asked for. Only the kernel's
 * figures have that. */
static double overhead_factor(const struct findings *findings, const struct finding *finding)
{
    const struct account *account = &findings->conclusion.account;
    const uint64_t mean = MAX(finding->held.bytes / MAX(finding->held.blocks, 1), 1);
    const struct reach *reach = &finding->reach;
    const double measured = (double)reach->usable_bytes / (double)MAX(reach->tested.bytes, 1);
    return findings->resource.is_heap && (account->span > 0 || account->is_kernels)
               ? fmax((double)chunk_of_request(mean) / (double)mean, measured)
               : 1;
}

/* A whole trace can only count too much, as in an old queue. One that slowed its target, or has
 * only samples, may count too little as well. */
static double find_true_factor(const struct findings *findings, const struct finding *finding,
                               double gain)
{
    const struct scan_change *change = &findings->scan.change;
    const bool is_partial = change->outlasts_trace || findings->trace.sampling.interval > 0;
    const double factor = gain / (finding->bytes_per_second * to_seconds(change_interval(change)));
    const bool is_more = is_partial && findings->suppressed.sites == 0 &&
                         factor > (1 + SAME_GAIN_SHARE) * overhead_factor(findings, finding);
    /* Its holder may have lost as much in garbage, or in blocks of other sizes. */
    const double most = fmax(gain, finding->reach.most_gained);
    const bool is_less = is_partial
                             ? factor < 1 - SAME_GAIN_SHARE
                             : findings->overview.engine == ENGINE_NONE &&
                                   most < (1 - SAME_GAIN_SHARE) * finding->judgement.climb.grown;
    return isfinite(factor) && (is_more || is_less) ? factor : 1;
}

/* In a heap that was not walked, the leaks of a slowed target have all that the kernel saw. */
static void divide_unwalked_gain(struct findings *findings, double *gains)
{
    struct account *account = &findings->conclusion.account;
    if (account->first_kind > 0 || !findings->scan.change.outlasts_trace ||
        account_outside(account)->kind == ROW_COLLECTOR ||
        account->trend.direction != DIRECTION_RISING)
        return;
    double traced = 0;
    ARRAY_FOR_EACH(finding, &findings->list)
        traced += finding->verdict == VERDICT_LEAK ? finding->bytes_per_second : 0;
    for (size_t i = 0; i < findings->list.count && account_missing_rate(account) > traced; i++)
        gains[i] = account_missing_rate(account) * to_seconds(account->span) *
                   findings->list.items[i].bytes_per_second / traced;
}

bool take_rates_from_rows(struct findings *findings)
{
    if (change_interval(&findings->scan.change) == 0)
        return false;
    CLEANUP(links_deinit) struct links links = link_findings(findings);
    AUTO_FREE double *gains = divide_gains(findings, &links);
    divide_unwalked_gain(findings, gains);
    bool has_changed = false;
    ARRAY_FOR_EACH(finding, &findings->list) {
        const double gain = gains[finding - findings->list.items];
        if (finding->verdict != VERDICT_LEAK || !scans_measure(findings, finding, gain))
            continue;
        const double factor = find_true_factor(findings, finding, gain);
        for (size_t i = 0; i < finding->member_count && factor != 1; i++) {
            struct site_row *row = findings->members.items[finding->members[i]->member];
            row->bytes_per_second *= factor;
            row->bytes_per_cycle *= fmin(factor, 1); /* the marks were slowed too */
            row->reach.has_rate_of_row = has_changed = true;
        }
    }
    return has_changed;
}

static enum trace_says what_it_says(const struct finding *finding)
{
    const enum reason reason = finding->judgement.reason;
    const bool saw_few =
        reason == REASON_TOO_FEW || reason == REASON_TOO_RECENT || reason == REASON_FEW_SAMPLES;
    return finding->verdict == VERDICT_LEAK ? SAYS_LEAK
           : finding->is_suspect            ? SAYS_DOUBT
           : saw_few                        ? SAYS_LITTLE
                                            : SAYS_LEVEL;
}

/* A few stray blocks do not outweigh a finding that has most of the row's. */
static void label_rows(struct findings *findings, const struct links *links)
{
    struct account *account = &findings->conclusion.account;
    AUTO_FREE double *most = must_alloc(account->rows.count, sizeof *most);
    ARRAY_FOR_EACH(link, &links->list) {
        struct account_row *row = &account->rows.items[link->row];
        const enum trace_says says = what_it_says(&findings->list.items[link->finding]);
        row->traced_blocks += link->blocks;
        const bool is_by_rank = says != row->says && MAX(says, row->says) >= SAYS_DOUBT;
        if (is_by_rank ? says > row->says : link->bytes > most[link->row]) {
            row->says = says;
            row->finding = link->finding;
            most[link->row] = link->bytes;
        }
    }
}

static double footprint_rate(const struct findings *findings, const struct finding *finding)
{
    if (finding->verdict != VERDICT_LEAK)
        return 0;
    return finding->bytes_per_second *
           (finding->reach.has_rate_of_row ? 1 : overhead_factor(findings, finding));
}

/* The kernel's figures lack the pages that nobody has written to. */
static double touched_bytes(const struct account *account, const struct row_link *link)
{
    const double resident = account->rows.items[link->row].bytes;
    return !isnan(account->rate) && resident < link->bytes / 2 ? resident : link->bytes;
}

/* Then it matters where the scans fell between two of them, and the trace has their pace. */
static bool has_few_traced_blocks(const struct account_row *row)
{
    return row->gained_blocks < FEW_SURVIVORS && fabs(row->gained_blocks - row->traced_blocks) < 1;
}

/* Where no two scans measure a leak, its rows have its traced rate. Whatever else their holders
 * keep must then have shrunk. */
static void lend_traced_rates(struct findings *findings, const struct links *links, double *linked)
{
    struct account *account = &findings->conclusion.account;
    AUTO_FREE double *gains = divide_gains(findings, links);
    AUTO_FREE double *lent = must_alloc(account->rows.count, sizeof *lent);
    ARRAY_FOR_EACH(link, &links->list)
        linked[link->finding] += link->bytes;
    ARRAY_FOR_EACH(link, &links->list) {
        const struct finding *finding = &findings->list.items[link->finding];
        const double gain = gains[link->finding];
        if (!finding->reach.has_rate_of_row &&
            (has_few_traced_blocks(&account->rows.items[link->row]) ||
             !(scans_measure(findings, finding, gain) &&
               gain >= (1 - LEVEL_SHARE) * finding->judgement.climb.grown)))
            lent[link->row] += footprint_rate(findings, finding) * touched_bytes(account, link) /
                               linked[link->finding];
    }
    for (size_t i = 0; i < account->first_kind; i++) {
        struct account_row *row = &account->rows.items[i];
        if (lent[i] == 0 || row->gained_in_pools > 0 ||
            (lent[i] < row->rate && !account->trend.swings && !has_few_traced_blocks(row)))
            continue;
        if (findings->list.items[row->finding].reach.is_compared)
            account_row_of_kind(account, ROW_HELD)->rate -= lent[i] - row->rate;
        row->rate = lent[i];
    }
}

static struct account_row row_of_finding(const struct findings *findings, uint32_t index)
{
    const struct finding *finding = &findings->list.items[index];
    const struct reach *reach = &finding->reach;
    const bool is_lost = 2 * reach->lost.bytes > reach->tested.bytes;
    /* In a heap that was not walked, "anonymous memory" is any older block. */
    const bool is_named = !is_lost && reach->holder && reach->holder->kind < HOLDER_MEMORY;
    return (struct account_row){.kind = reach->tested.blocks == 0 ? ROW_TRACED
                                        : is_lost                 ? ROW_LOST
                                                                  : ROW_HELD,
                                .name = is_named ? reach->holder->name : NULL,
                                .holder = is_named ? reach->holder : NULL,
                                .bytes = (double)(finding->held.bytes - finding->ended.bytes),
                                .rate = footprint_rate(findings, finding),
                                .says = what_it_says(finding),
                                .finding = index};
}

static bool starts_threads(const struct findings *findings, const struct finding *finding)
{
    const struct stack stack = stacks_get(findings->symbolizer->stacks, finding->members[0]->stack);
    for (size_t i = 0; i < stack.depth; i++)
        if (strstr(symbolizer_quick_name(findings->symbolizer, stack.frames[i]) ?: "",
                   "pthread_create"))
            return true;
    return false;
}

void give_findings_to_rows(struct findings *findings)
{
    struct account *account = &findings->conclusion.account;
    CLEANUP(links_deinit) struct links links = link_findings(findings);
    AUTO_FREE double *linked = must_alloc(findings->list.count + 1, sizeof *linked);
    label_rows(findings, &links);
    lend_traced_rates(findings, &links, linked);
    for (uint32_t i = 0; i < findings->list.count; i++) {
        const struct finding *finding = &findings->list.items[i];
        if (what_it_says(finding) < SAYS_DOUBT)
            continue;
        struct account_row *stacks = account_row_of_kind(account, ROW_STACKS);
        if (stacks->rate > 0 && stacks->finding == NO_ID && starts_threads(findings, finding))
            stacks->finding = i;
        if (linked[i] == 0)
            account_add_row(account, row_of_finding(findings, i));
    }
}
