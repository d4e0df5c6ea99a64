#include "account/closing.h"

#include "account/thresholds.h"

#include <math.h>

#define SMALL_ROW_SHARE 0.01

bool change_shows_losses(const struct scan_change *change)
{
    const struct heap_amount before = change->before.result.lost;
    const struct heap_amount after = change->after.result.lost;
    return !change->before.result.is_partial && !change->before.result.is_traced_only &&
           (after.blocks >= before.blocks + MANY_LOSSES ||
            (after.blocks >= before.blocks + LOSSES_AFTER_ATTACH &&
             after.bytes >= before.bytes + UNCOVERED_BYTES));
}

/* One scan may catch a thread with a buffer in use, and the other not. A leak of such blocks would
 * have left more of them, and an array that grew would have gained less than its size. */
static bool gained_only_a_buffer(const struct account *account, const struct account_row *row)
{
    return account->trend.direction != DIRECTION_RISING && row->holder &&
           row->holder->kind == HOLDER_THREAD && row->large_blocks == 1 &&
           fabs(row->gained_bytes - row->large_bytes) < STRAY_BYTES;
}

/* A trace that was cut short saw too little to raise a doubt, and none sees into pools. */
static void judge_row(const struct account *account, struct account_row *row, bool has_suppressions)
{
    const struct scan_change *change = account->change;
    const bool is_open = row->says == SAYS_NOTHING || row->says == SAYS_LITTLE ||
                         change->outlasts_trace ||
                         row->gained_in_pools > fmax(row->gained_bytes, 0) / 2;
    const bool is_slope = !account->trend.swings || account->trend.direction == DIRECTION_RISING;
    const bool loses = row->kind == ROW_LOST && row->gained_blocks > row->traced_blocks &&
                       change->after.result.lost.blocks > change->before.result.lost.blocks;
    const bool gains =
        row->kind == ROW_HELD && is_open && is_slope && row->gained_bytes >= LARGE_BYTES;
    const bool drips =
        row->adds_to_long_past && (is_open || row->gained_blocks >= 2 * row->traced_blocks);
    const bool scans_prove =
        (loses && change_shows_losses(change)) ||
        (gains && account->trend.direction == DIRECTION_RISING &&
         row->rate >= STEADY_SHARE * account->rate && row->over_time != OVER_TIME_UNCLEAR) ||
        row->over_time == OVER_TIME_RISES;
    row->piles_up =
        row_has_blocks(row) && (row->says == SAYS_LEAK || (scans_prove && !has_suppressions));
    row->is_suspect = row_has_blocks(row) && !row->piles_up &&
                      (row->says == SAYS_DOUBT || loses || drips ||
                       (gains && !gained_only_a_buffer(account, row)));
}

/* Two moments of a saw-tooth give no slope. So the rows that do not pile up share whatever rise is
 * left, and otherwise have none. */
static void level_swings(struct account *account)
{
    double piling = 0;
    double rising = 0;
    ARRAY_FOR_EACH(row, &account->rows)
        *(row->piles_up ? &piling : &rising) += row->piles_up ? row->rate : fmax(row->rate, 0);
    account->rate = fmax(account->rate, piling);
    ARRAY_FOR_EACH(row, &account->rows)
        if (!row->piles_up)
            row->rate = row->rate > 0 ? row->rate * fmin((account->rate - piling) / rising, 2) : 0;
}

static void balance(struct account *account)
{
    double bytes = 0;
    ARRAY_FOR_EACH(row, &account->rows)
        bytes += row->bytes = round(row->bytes);
    account->bytes = fmax(account->bytes, bytes);
    const double missing = account_missing_rate(account);
    struct account_row *rest = account_row_of_kind(account, ROW_UNEXPLAINED);
    rest->bytes += account->bytes - bytes;
    if (isnan(account->rate) && missing != 0)
        account->rate = -missing;
    else
        rest->rate += missing;
}

static int compare_rows(const void *left, const void *right)
{
    const struct account_row *a = left;
    const struct account_row *b = right;
    return COMPARE(fmax(b->rate, 0), fmax(a->rate, 0))
               ?: COMPARE(b->bytes, a->bytes)
               ?: COMPARE(a->kind, b->kind) ?: strcmp(a->name ?: "", b->name ?: "");
}

/* Blocks are counted exactly, so less of them will do than of pages. */
bool row_moves(const struct account *account, const struct account_row *row)
{
    return fabs(row->rate) * to_seconds(account->span) >= STRAY_BYTES ||
           (row->gained_bytes >= UNCOVERED_BYTES && row->rate >= STEADY_SHARE * account->rate);
}

static bool is_small(const struct account *account, const struct account_row *row)
{
    return row->bytes < SMALL_ROW_SHARE * account->bytes && !row_moves(account, row);
}

/* Rows of blocks with one key become one: a leak's, whatever holds it, and all that have no name.
 */
static uint64_t key_of_row(const struct account *account, const struct account_row *row)
{
    const bool stands_out = row->piles_up || row->is_suspect;
    uint64_t key = (uintptr_t)row;
    if (row->says == SAYS_LEAK)
        key = row->finding + 1;
    else if (!row->name && stands_out && row->origin)
        key = hash_bytes(row->origin->finding ?: "", strlen(row->origin->finding ?: "")) | 1;
    else if (!row->name || (!stands_out && is_small(account, row)))
        key = stands_out && row->finding != NO_ID ? row->finding + 1 : 0;
    return row_has_blocks(row)
               ? key << 4 | row->kind << 2 | (unsigned)row->piles_up << 1 | row->is_suspect
               : (uintptr_t)row << 4;
}

static void join_rows(struct account *account)
{
    CLEANUP(number_set_deinit) struct number_set keys = {0};
    struct account_row *rows = account->rows.items;
    ARRAY_FOR_EACH(each, &account->rows) {
        struct account_row row = *each;
        const size_t count = keys.numbers.count;
        const uint64_t key = key_of_row(account, each);
        struct account_row *sum = &rows[number_set_intern(&keys, key)];
        if (key >> 4 == 0)
            row = (struct account_row){row.kind,
                                       NULL,
                                       row.bytes,
                                       row.rate,
                                       .finding = NO_ID,
                                       .past = row.piles_up || row.is_suspect ? row.past : NULL,
                                       .piles_up = row.piles_up,
                                       row.is_suspect};
        if (keys.numbers.count > count) {
            *sum = row;
            continue;
        }
        sum->has_other_holders |= row.holder && row.rate > MINOR_SHARE * sum->rate;
        sum->bytes += row.bytes;
        sum->rate += row.rate;
        sum->gained_bytes += row.gained_bytes;
        sum->gained_blocks += row.gained_blocks;
    }
    account->rows.count = keys.numbers.count;
}

void account_close(struct account *account, bool has_suppressions)
{
    ARRAY_FOR_EACH(row, &account->rows)
        judge_row(account, row, has_suppressions);
    if (account->trend.swings)
        level_swings(account);
    balance(account);
    ARRAY_SORT(&account->rows, compare_rows);
    join_rows(account);
    ARRAY_KEEP_IF(row, &account->rows,
                  row->bytes > 0 || fabs(row->rate) > 1e-6 || row->piles_up || row->is_suspect);
    ARRAY_SORT(&account->rows, compare_rows);
    ARRAY_FOR_EACH(row, &account->rows)
        row->rate = isnan(account->rate) ? NAN : row->rate;
    account->change = NULL;
}
