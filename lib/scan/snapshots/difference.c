#include "scan/snapshots/difference.h"

#include <math.h>

enum side {
    ROWS,
    EARLIER,
    LATER,
    SIDES
};

struct operands {
    const struct scan_result *results[SIDES];
    struct row_keys keys;
};

/* Numbers by keys of any size. */
struct sums {
    struct number_set keys;
    ARRAY(double) values;
};

static double *sum_at(struct sums *sums, uint64_t key)
{
    return ARRAY_AT_GROWING(&sums->values, number_set_intern(&sums->keys, key));
}

static void sums_deinit(struct sums *sums)
{
    number_set_deinit(&sums->keys);
    ARRAY_FREE(&sums->values);
}

static uint32_t key_of(const struct operands *operands, enum side side, enum scan_table table,
                       size_t row)
{
    return operands->keys.results.items[side].of[table][row];
}

static struct gain *gains_by_key(const struct operands *operands, enum scan_table table)
{
    struct gain *gains = must_alloc(operands->keys.count[table] + 1, sizeof *gains);
    for (enum side side = EARLIER; side <= LATER; side++) {
        const double sign = side == LATER ? 1 : -1;
        for (size_t row = 0; row < count_rows(operands->results[side], table); row++) {
            const struct heap_amount amount = amount_of_row(operands->results[side], table, row);
            struct gain *gain = &gains[key_of(operands, side, table, row)];
            gain->blocks += sign * (double)amount.blocks;
            gain->bytes += sign * (double)amount.bytes;
            gain->resident += sign * (double)amount.resident;
        }
    }
    return gains;
}

static uint32_t find_unknown(const struct operands *operands, enum side side,
                             struct heap_amount *amount)
{
    const struct scan_result *result = operands->results[side];
    for (size_t row = 0; row < result->holders.count; row++) {
        if (result->holders.items[row].kind == HOLDER_UNKNOWN) {
            *amount = result->holders.items[row].amount;
            return key_of(operands, side, SCAN_HOLDERS, row);
        }
    }
    return NO_ID;
}

static void take_from_gain(struct gain *gain, struct heap_amount amount, double share)
{
    gain->blocks -= share * (double)amount.blocks;
    gain->bytes -= share * (double)amount.bytes;
    gain->resident -= share * (double)amount.resident;
}

/* What one scan calls lost, one without proof gives to an unknown holder. That is no growth of
 * either.
 */
static void allow_for_lack_of_proof(const struct operands *operands, enum scan_table table,
                                    struct gain *gains)
{
    const struct scan_result *earlier = operands->results[EARLIER];
    const struct scan_result *later = operands->results[LATER];
    struct heap_amount unknown = {0};
    const uint32_t key = find_unknown(operands, later->lacks_proof ? LATER : EARLIER, &unknown);
    if (earlier->lacks_proof == later->lacks_proof || key == NO_ID)
        return;
    if (table == SCAN_HOLDERS && later->lacks_proof)
        take_from_gain(&gains[key], earlier->lost, 1);
    for (size_t row = 0; table == SCAN_LOSSES && row < later->losses.count; row++)
        take_from_gain(&gains[key_of(operands, LATER, table, row)], later->losses.items[row].amount,
                       fmin((double)unknown.bytes / fmax((double)later->lost.bytes, 1), 1));
}

/* Rows with one key divide its gain by their bytes. Otherwise one of them would seem to grow by
 * what another seems to lose. */
static struct gain *gains_by_row(const struct operands *operands, enum scan_table table,
                                 const struct gain *by_key)
{
    const struct scan_result *result = operands->results[ROWS];
    const size_t rows = count_rows(result, table);
    AUTO_FREE double *whole = must_alloc(operands->keys.count[table] + 1, sizeof *whole);
    for (size_t row = 0; row < rows; row++)
        whole[key_of(operands, ROWS, table, row)] +=
            (double)amount_of_row(result, table, row).bytes;
    struct gain *gains = must_alloc(rows + 1, sizeof *gains);
    for (size_t row = 0; row < rows; row++) {
        const uint32_t key = key_of(operands, ROWS, table, row);
        const double share = (double)amount_of_row(result, table, row).bytes / fmax(whole[key], 1);
        gains[row] = (struct gain){share * by_key[key].blocks, share * by_key[key].bytes,
                                   share * by_key[key].resident, share * by_key[key].moved,
                                   by_key[key].has_fewer};
    }
    return gains;
}

/* An owner's key is in the high half. In the low one is its group's, or else the class of its size.
 */
static uint64_t key_of_kind(const struct operands *operands, enum side side,
                            const struct block_kind *kind, bool is_by_size)
{
    const struct scan_group *group = &operands->results[side]->groups.items[kind->group];
    /* A list's array is another as it grows. */
    const bool may_change_size =
        group->type_source == TYPE_BY_RUNTIME && group->size > KIB && group->type;
    const uint64_t owner = key_of(operands, side, table_of_owner(kind), kind->owner);
    return (uint64_t)kind->is_lost << 63 | owner << 32 |
           (is_by_size ? may_change_size ? (uint32_t)hash_bytes(group->type, strlen(group->type))
                                         : hash_number(size_class(group->size))
                       : key_of(operands, side, SCAN_GROUPS, kind->group));
}

static struct sums gains_by_kind(const struct operands *operands, bool is_by_size)
{
    struct sums gains = {0};
    for (enum side side = EARLIER; side <= LATER; side++) {
        const struct scan_result *result = operands->results[side];
        ARRAY_FOR_EACH(kind, &result->kinds)
            *sum_at(&gains, key_of_kind(operands, side, kind, is_by_size)) +=
                (side == LATER ? 1 : -1) * (double)kind->blocks *
                (double)result->groups.items[kind->group].size;
    }
    return gains;
}

static void find_moves(const struct operands *operands, struct gain *holders)
{
    CLEANUP(sums_deinit) struct sums gains = gains_by_kind(operands, true);
    CLEANUP(sums_deinit) struct sums rises = {0};
    CLEANUP(sums_deinit) struct sums falls = {0};
    const uint64_t *keys = gains.keys.numbers.items;
    for (size_t i = 0; i < gains.values.count; i++)
        if (keys[i] >> 63 == 0)
            *sum_at(gains.values.items[i] > 0 ? &rises : &falls, (uint32_t)keys[i]) +=
                fabs(gains.values.items[i]);
    for (size_t i = 0; i < gains.values.count; i++) {
        const double gain = gains.values.items[i];
        const double rise = *sum_at(&rises, (uint32_t)keys[i]);
        const double fall = *sum_at(&falls, (uint32_t)keys[i]);
        if (keys[i] >> 63 != 0 || gain == 0)
            continue;
        holders[keys[i] >> 32].moved += gain * fmin(rise, fall) / (gain > 0 ? rise : fall);
        holders[keys[i] >> 32].has_fewer |= gain < 0;
    }
}

/* Without kinds: what the holders gained beyond what any group did. */
static void estimate_moves(const struct operands *operands, struct gain *holders)
{
    AUTO_FREE struct gain *groups = gains_by_key(operands, SCAN_GROUPS);
    double sums[2] = {0}; /* of the falls and of the rises */
    for (size_t i = 0; i < operands->keys.count[SCAN_HOLDERS]; i++)
        sums[holders[i].bytes > 0] += fabs(holders[i].bytes);
    double moved = sums[true];
    for (size_t i = 0; i < operands->keys.count[SCAN_GROUPS]; i++)
        moved -= fmax(groups[i].bytes, 0);
    moved = fmin(moved, sums[false]);
    for (size_t i = 0; i < operands->keys.count[SCAN_HOLDERS] && moved > 0; i++)
        holders[i].moved = holders[i].bytes * moved / sums[holders[i].bytes > 0];
}

static double *list_kinds(const struct operands *operands)
{
    CLEANUP(sums_deinit) struct sums gains = gains_by_kind(operands, false);
    const block_kinds *kinds = &operands->results[ROWS]->kinds;
    double *list = must_alloc(kinds->count + 1, sizeof *list);
    for (size_t i = 0; i < kinds->count; i++)
        list[i] = *sum_at(&gains, key_of_kind(operands, ROWS, &kinds->items[i], false));
    return list;
}

static bool has_kinds(const struct scan_result *result)
{
    return result->kinds.count > 0 || result->in_use.blocks == 0;
}

void scan_difference_init(struct scan_difference *difference, const struct scan_result *rows,
                          const struct scan_result *earlier, const struct scan_result *later,
                          nanoseconds interval)
{
    struct operands operands = {.results = {rows, earlier, later}};
    row_keys_init(&operands.keys, operands.results, SIDES);
    const bool are_walked = !earlier->is_traced_only && !later->is_traced_only;
    const bool have_kinds = are_walked && has_kinds(earlier) && has_kinds(later);
    const double known = are_walked ? 1 : NAN;
    *difference = (struct scan_difference){
        .interval = interval,
        .of_kind = have_kinds ? list_kinds(&operands) : NULL,
        .in_use = known * ((double)later->in_use.bytes - (double)earlier->in_use.bytes),
        .lost = (earlier->lacks_proof || later->lacks_proof ? NAN : known) *
                ((double)later->lost.bytes - (double)earlier->lost.bytes),
        .free = known * ((double)later->resident.free - (double)earlier->resident.free),
        .resident = (double)later->resident.total - (double)earlier->resident.total};
    for (enum scan_table table = 0; table < SCAN_TABLES && are_walked; table++) {
        AUTO_FREE struct gain *by_key = gains_by_key(&operands, table);
        allow_for_lack_of_proof(&operands, table, by_key);
        if (table == SCAN_HOLDERS)
            (have_kinds ? find_moves : estimate_moves)(&operands, by_key);
        difference->of[table] = gains_by_row(&operands, table, by_key);
    }
    row_keys_deinit(&operands.keys);
}

void scan_difference_deinit(struct scan_difference *difference)
{
    for (enum scan_table table = 0; table < SCAN_TABLES; table++)
        free(difference->of[table]);
    free(difference->of_kind);
}

double per_second(const struct scan_difference *difference, double gain)
{
    return difference->interval > 0 ? gain / to_seconds(difference->interval) : NAN;
}

double rate_of_row(const struct scan_difference *difference, enum scan_table table, size_t row)
{
    return difference->of[table] ? per_second(difference, difference->of[table][row].bytes) : NAN;
}
