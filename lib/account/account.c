/* Makes the rows from the scans and the counters. closing.c balances them. */
#include "account/account.h"

#include "account/thresholds.h"

#include <math.h>

#define COVERED_SHARE 0.75 /* of the time between the scans, for a trace's RSS to speak of it */

struct account_row *account_row_of_kind(struct account *account, enum row_kind kind)
{
    return &account->rows.items[account->first_kind + kind];
}

struct account_row *account_outside(struct account *account)
{
    struct account_row *collector = account_row_of_kind(account, ROW_COLLECTOR);
    struct account_row *mapped = account_row_of_kind(account, ROW_MAPPED);
    const bool has_unknown_heap = account->change->latest.parts.count > 0 &&
                                  account->change->latest.result.is_traced_only && !mapped->name;
    return collector->name    ? collector
           : has_unknown_heap ? account_row_of_kind(account, ROW_UNEXPLAINED)
                              : mapped;
}

struct account_row *account_row_of_owner(struct account *account, enum scan_table table,
                                         uint32_t owner)
{
    const size_t index = (table == SCAN_LOSSES ? account->first_loss : 0) + owner;
    return index < account->first_kind ? &account->rows.items[index] : NULL;
}

struct account_row *account_add_row(struct account *account, struct account_row row)
{
    struct account_row *outside = account_outside(account);
    if (account->is_kernels)
        row.bytes = fmin(row.bytes, outside->bytes);
    outside->bytes -= fmin(row.bytes, outside->bytes);
    return ARRAY_PUSH(&account->rows, row);
}

double account_missing_rate(const struct account *account)
{
    double missing = isnan(account->rate) ? 0 : account->rate;
    ARRAY_FOR_EACH(row, &account->rows)
        missing -= row->rate;
    return missing;
}

bool adds_to_long_past(struct heap_amount amount, const struct gain *gain)
{
    return !gain->has_fewer && gain->moved == 0 && gain->blocks >= LOSSES_AFTER_ATTACH &&
           (double)amount.blocks >= LONG_PAST_FACTOR * gain->blocks;
}

static double rate_of(const struct account *account, double gain)
{
    const nanoseconds interval = change_interval(account->change);
    return interval > 0 ? gain / to_seconds(interval) : 0;
}

/* An interpreter's code and caches gain a few blocks now and then, for as long as it runs. */
static bool is_runtimes_own(const struct scan_result *result, const struct scan_holder *holder)
{
    return result->runtime &&
           (holder->path.count == 0 ||
            (holder->size > 0 &&
             result->groups.items[holder->path.steps[0].group].type_source == TYPE_BY_RUNTIME));
}

static void add_owner(struct account *account, enum scan_table table, size_t index,
                      struct account_row row)
{
    const struct heap_amount amount = amount_of_row(&account->change->latest.result, table, index);
    const struct gain *gains = account->change->gains.of[table];
    const struct gain gain = gains ? gains[index] : (struct gain){0};
    const double kept = gain.moved != 0 && gain.bytes != 0 ? 1 - gain.moved / gain.bytes : 1;
    const double overhead = (double)amount.resident / fmax((double)amount.bytes, 1);
    row.bytes += (double)amount.resident;
    row.gained_bytes = gain.bytes - gain.moved;
    row.gained_blocks = gain.blocks * kept;
    row.rate = rate_of(account, gain.moved == 0 ? gain.resident : row.gained_bytes * overhead);
    row.adds_to_long_past = row.holder &&
                            !is_runtimes_own(&account->change->latest.result, row.holder) &&
                            adds_to_long_past(amount, &gain);
    row.finding = NO_ID;
    ARRAY_PUSH(&account->rows, row);
}

/* What a fork has from its parent is counted once. Returns how much that left out. */
static double add_owners(struct account *account)
{
    const struct scan_result *latest = &account->change->latest.result;
    double inherited = 0;
    for (size_t i = 0; i < latest->holders.count; i++) {
        const struct scan_holder *holder = &latest->holders.items[i];
        const bool is_garbage = holder->kind == HOLDER_GARBAGE;
        add_owner(account, SCAN_HOLDERS, i,
                  (struct account_row){is_garbage ? ROW_COLLECTOR : ROW_HELD,
                                       is_garbage ? engine_name(ENGINE_CPYTHON) : holder->name,
                                       -(double)holder->inherited, .holder = holder});
        inherited += (double)holder->inherited;
    }
    account->first_loss = account->rows.count;
    for (size_t i = 0; i < latest->losses.count; i++) {
        const struct scan_loss *loss = &latest->losses.items[i];
        const struct scan_group *heads = &latest->groups.items[loss->path.steps[0].group];
        const bool is_type = heads->type_source == TYPE_BY_VTABLE ||
                             heads->type_source == TYPE_BY_POINTER ||
                             heads->type_source == TYPE_BY_RUNTIME;
        add_owner(account, SCAN_LOSSES, i,
                  (struct account_row){ROW_LOST, is_type ? heads->type : NULL,
                                       .bytes = -(double)loss->inherited, .loss = loss});
        inherited += (double)loss->inherited;
    }
    return inherited;
}

static void sum_block_kinds(struct account *account)
{
    const struct scan_result *latest = &account->change->latest.result;
    const double *gains = account->change->gains.of_kind;
    for (size_t i = 0; i < latest->kinds.count; i++) {
        const struct block_kind *kind = &latest->kinds.items[i];
        const struct scan_group *group = &latest->groups.items[kind->group];
        struct account_row *row = account_row_of_owner(account, table_of_owner(kind), kind->owner);
        if (gains && latest->runtime && group_is_in_pools(group))
            row->gained_in_pools += gains[i];
        if (group->size >= LARGE_BYTES / 2) {
            row->large_blocks += (double)kind->blocks;
            row->large_bytes += (double)kind->blocks * (double)group->size;
        }
    }
}

static void add_kinds(struct account *account, enum engine engine)
{
    const struct scan_result *latest = &account->change->latest.result;
    const bool has_other_heap =
        latest->is_traced_only && account->change->failures == 0 && latest->allocator;
    engine = latest->engine ?: engine;
    const bool is_walked_engine = latest->runtime && engine == ENGINE_CPYTHON;
    const char *names[ROW_KINDS] = {[ROW_FREE] = latest->slack.keeper ?: latest->allocator,
                                    [ROW_COLLECTOR] = is_walked_engine ? NULL : engine_name(engine),
                                    [ROW_MAPPED] = has_other_heap ? latest->allocator : NULL,
                                    [ROW_SHARED] = latest->largest_mapping[MEMORY_SHARED],
                                    [ROW_FILES] = latest->largest_mapping[MEMORY_FILES]};
    account->first_kind = account->rows.count;
    for (enum row_kind kind = 0; kind < ROW_KINDS; kind++)
        ARRAY_PUSH(&account->rows, (struct account_row){kind, names[kind], .finding = NO_ID});
}

/* A core has no charge, and neither has the first version of a recording. */
static double charged(const struct scan_result *result, enum memory_class sort)
{
    const double files = (double)result->resident.files;
    const double resident[MEMORY_CLASSES] = {(double)result->resident.total - files, 0, files};
    return charge_total(&result->charge) > 0 ? (double)charge_in(&result->charge, sort)
                                             : resident[sort];
}

#define GAIN_IN(account, part)                               \
    ((double)(account)->change->after.result.resident.part - \
     (double)(account)->change->before.result.resident.part)

static void set_row(struct account_row *row, double bytes, double rate)
{
    row->bytes += bytes;
    row->rate += rate;
}

/* The rows have each inherited page once, so what the kernel counts beyond them was copied. */
static void add_copies(struct account *account, double inherited)
{
    const double anonymous = charged(&account->change->latest.result, MEMORY_ANONYMOUS);
    double rows = 0;
    ARRAY_FOR_EACH(row, &account->rows)
        rows += row->bytes;
    ARRAY_FOR_EACH(row, &account->rows)
        row->bytes *= rows > anonymous ? anonymous / rows : 1;
    account_row_of_kind(account, ROW_COPIED)->bytes = fmin(fmax(anonymous - rows, 0), inherited);
}

static void add_walked_parts(struct account *account, double inherited)
{
    const struct scan_result *latest = &account->change->latest.result;
    const struct scan_resident *all = &latest->resident;
    const struct scan_resident *twice = &latest->inherited;
    /* Owners that have gone altogether have no row. */
    double gone = rate_of(account, GAIN_IN(account, in_use));
    for (size_t i = 0; i < account->first_kind; i++)
        gone -= account->rows.items[i].rate;
    set_row(account_row_of_kind(account, ROW_HELD), 0, gone);
    set_row(account_row_of_kind(account, ROW_FREE), (double)(all->free - twice->free),
            rate_of(account, GAIN_IN(account, free)));
    set_row(account_row_of_kind(account, ROW_STACKS), (double)(all->stacks - twice->stacks),
            rate_of(account, GAIN_IN(account, stacks)));
    set_row(account_outside(account), (double)(all->other - twice->other),
            rate_of(account, GAIN_IN(account, other)));
    add_copies(account, inherited + (double)(twice->free + twice->stacks + twice->other));
}

static struct account_row *row_of_class(struct account *account, enum memory_class sort)
{
    return sort == MEMORY_ANONYMOUS
               ? account_outside(account)
               : account_row_of_kind(account, sort == MEMORY_SHARED ? ROW_SHARED : ROW_FILES);
}

/* Where the heap was not walked, the anonymous memory has no rate until the trace has had its say.
 */
static void add_scanned_classes(struct account *account, bool is_walked)
{
    const struct scan_change *change = account->change;
    account->rate = change_interval(change) > 0 ? 0 : NAN;
    for (enum memory_class sort = 0; sort < MEMORY_CLASSES; sort++) {
        const double bytes = charged(&change->latest.result, sort);
        const double rate = rate_of(account, charged(&change->after.result, sort) -
                                                 charged(&change->before.result, sort));
        account->bytes += bytes;
        account->rate += rate;
        if (sort != MEMORY_ANONYMOUS || !is_walked)
            set_row(row_of_class(account, sort), bytes, sort == MEMORY_ANONYMOUS ? 0 : rate);
    }
    account->span = change_interval(change);
    account->is_kernels =
        change->latest.parts.count == 1 || charge_total(&change->latest.result.charge) > 0;
}

/* Where the processes stay the same, what they cease to share is being copied. */
static void add_copying(struct account *account, const struct reading *first,
                        const struct reading *last)
{
    struct account_row *copied = account_row_of_kind(account, ROW_COPIED);
    const double gain = (double)first->forked - (double)last->forked;
    account->copyable = (double)last->forked;
    if (account->trend.direction == DIRECTION_UNKNOWN || first->processes != last->processes ||
        gain <= 0)
        return;
    copied->rate = gain / to_seconds(account->trend.span);
    struct account_row *outside = account_outside(account);
    const double unseen = fmin(fmax(gain - copied->bytes, 0), outside->bytes);
    copied->bytes += unseen;
    outside->bytes -= unseen;
}

/* They cover the processes that the scans missed. */
static void add_readings(struct account *account, const struct reading *first,
                         const struct reading *last)
{
    const size_t scanned = account->change->latest.parts.count;
    for (enum memory_class sort = 0; sort < MEMORY_CLASSES; sort++) {
        struct account_row *row = row_of_class(account, sort);
        if (scanned == 0)
            row->bytes = (double)last->bytes[sort];
        if (sort != MEMORY_ANONYMOUS && !account->change->gains.of[SCAN_HOLDERS] &&
            account->trend.direction != DIRECTION_UNKNOWN)
            row->rate = ((double)last->bytes[sort] - (double)first->bytes[sort]) /
                        to_seconds(last->time - first->time);
    }
    if (last->processes > scanned)
        account->bytes = fmax(account->bytes, (double)reading_total(last));
    add_copying(account, first, last);
    account->is_kernels = true;
    account->has_more_processes = last->processes > first->processes;
    account->has_more_addresses = last->addresses.room < first->addresses.room;
}

/* The readings begin before the first scan and end after the last, where no probe slows the target.
 * So the scans may lack that much without having missed anything. */
static double gain_at_ends(const struct level *levels, size_t count)
{
    return count < 2 ? 0
                     : fabs(levels[1].bytes - levels[0].bytes) +
                           fabs(levels[count - 1].bytes - levels[count - 2].bytes);
}

static bool files_are_level(const struct reading *readings, size_t count)
{
    uint64_t least = UINT64_MAX;
    uint64_t most = 0;
    for (size_t i = 0; i < count; i++) {
        least = MIN(least, readings[i].bytes[MEMORY_FILES]);
        most = MAX(most, readings[i].bytes[MEMORY_FILES]);
    }
    return most - least < STRAY_FILE_BYTES;
}

/* There is a reading for each level. The rate is still that of all memory. */
static struct memory_trend trend_without_files(const struct level *levels,
                                               const struct reading *readings, size_t count)
{
    AUTO_FREE struct level *rest = must_alloc(count, sizeof *rest);
    for (size_t i = 0; i < count; i++)
        rest[i] = (struct level){levels[i].time,
                                 levels[i].bytes - (double)readings[i].bytes[MEMORY_FILES]};
    struct memory_trend trend = trend_of(rest, count);
    if (trend.direction != DIRECTION_UNKNOWN && !trend.swings)
        trend.per_second = slope_between(levels[0], levels[count - 1]);
    return trend;
}

static void follow_counters(struct account *account, const struct account_sources *sources)
{
    const struct readings *readings = sources->readings;
    AUTO_FREE level_array levels = {0};
    ARRAY_FOR_EACH(reading, &readings->list)
        ARRAY_PUSH(&levels, (struct level){reading->time, (double)reading_total(reading)});
    if (levels.count == 0)
        ARRAY_APPEND(&levels, sources->rss.items, sources->rss.count);
    if (levels.count == 0)
        return;
    const nanoseconds start = levels.items[0].time;
    const nanoseconds span = ARRAY_LAST(&levels)->time - start;
    const size_t first =
        sources->omits_start ? ARRAY_COUNT_UP_TO(&levels, time, start + span / 2) - 1 : 0;
    const size_t count = levels.count - first;
    account->files_are_level =
        readings->list.count > 0 && files_are_level(readings->list.items + first, count);
    if ((double)span >= COVERED_SHARE * (double)account->span)
        account->trend =
            account->files_are_level
                ? trend_without_files(levels.items + first, readings->list.items + first, count)
                : trend_of(levels.items + first, count);
    if (readings->list.count > 0)
        add_readings(account, &readings->list.items[first], ARRAY_LAST(&readings->list));
    else if (account->change->latest.parts.count == 0)
        account_outside(account)->bytes = account->bytes = ARRAY_LAST(&levels)->bytes;

    /* The scans are the more exact, unless they missed something. */
    const struct memory_trend *trend = &account->trend;
    const double tolerance = fmax(MINOR_SHARE * fabs(trend->per_second),
                                  (STRAY_BYTES + gain_at_ends(levels.items + first, count)) /
                                      to_seconds(MAX(trend->span, 1)));
    if (trend->direction != DIRECTION_UNKNOWN &&
        (trend->swings || !(fabs(trend->per_second - account->rate) <= tolerance)))
        account->rate = trend->per_second;
    account->span = account->span ?: trend->span;
}

void account_open(struct account *account, const struct account_sources *sources)
{
    *account = (struct account){.rate = NAN, .change = sources->change};
    const struct scan_sum *latest = &sources->change->latest;
    const bool is_walked = latest->parts.count > 0 && !latest->result.is_traced_only;
    const double inherited = is_walked ? add_owners(account) : 0;
    add_kinds(account, sources->engine);
    if (is_walked) {
        sum_block_kinds(account);
        add_walked_parts(account, inherited);
    }
    if (latest->parts.count > 0)
        add_scanned_classes(account, is_walked);
    follow_counters(account, sources);
}

void account_deinit(struct account *account)
{
    ARRAY_FREE(&account->rows);
}
