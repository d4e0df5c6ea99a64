#include "report/text/conclusion_text.h"

#include "account/closing.h"
#include "account/thresholds.h"
#include "report/scan/object_words.h"
#include "report/scan/scan_words.h"
#include "report/scan/slack_words.h"
#include "report/text/style.h"
#include "report/words/opening.h"

#include <inttypes.h>
#include <math.h>

enum {
    USUAL_ROWS = 4,
    NAME_WIDTH = 44
};

/* A row's part of the bytes or of the growth, whichever is more. */
static double weight_of(const struct conclusion *conclusion, const struct account_row *row)
{
    const struct account *account = &conclusion->account;
    const double noise = STRAY_BYTES / to_seconds(MAX(account->span, 1));
    return fmax(row->bytes / account->bytes, fabs(row->rate) / fmax(fabs(account->rate), noise)) +
           (row->piles_up ? MINOR_SHARE : 0) + (row == conclusion->row ? INFINITY : 0);
}

static int compare_weights(const void *left, const void *right, void *conclusion)
{
    return COMPARE(weight_of(conclusion, *(const struct account_row *const *)right),
                   weight_of(conclusion, *(const struct account_row *const *)left));
}

static bool moves(const struct account *account, const struct account_row *row)
{
    return row->piles_up || (row->is_suspect && row->rate > 0) || row_moves(account, row);
}

static void write_row(FILE *out, const struct account *account, const struct account_row *row,
                      const char *label)
{
    fprintf(out, "%10s", format_bytes(row->bytes).text);
    if (!isnan(account->rate))
        fprintf(out, " %14s", moves(account, row) ? format_growth(row->rate).text : "");
    fprintf(out, "   %s", label);
    if (row->finding != NO_ID && (row->says >= SAYS_DOUBT || row->kind == ROW_STACKS))
        fprintf(out, "  #%" PRIu32, row->finding + 1);
    fputc('\n', out);
}

static size_t write_account(FILE *out, const struct subject *subject, size_t top)
{
    struct conclusion conclusion = *subject->conclusion;
    const struct account *account = &conclusion.account;
    AUTO_FREE ARRAY(const struct account_row *) rows = {0};
    ARRAY_FOR_EACH(row, &account->rows)
        if (row->bytes > 0 || moves(account, row))
            ARRAY_PUSH(&rows, row);
    if (!account->is_kernels || rows.count == 0)
        return 0;
    qsort_r(rows.items, rows.count, ARRAY_ITEM_SIZE(&rows), compare_weights, &conclusion);
    const size_t shown = rows.count - 1 <= top ? rows.count : top;
    fprintf(out, "\n%10s%s\n", "now", isnan(account->rate) ? "" : "         growth");
    struct account_row rest = {.finding = NO_ID};
    for (size_t i = 0; i < rows.count; i++) {
        AUTO_FREE char *label = i < shown ? describe_row(subject, rows.items[i], NAME_WIDTH) : NULL;
        if (label)
            write_row(out, account, rows.items[i], label);
        rest.bytes += label ? 0 : rows.items[i]->bytes;
        rest.rate += label ? 0 : rows.items[i]->rate;
    }
    AUTO_FREE char *label = must_format("%zu more rows", rows.count - shown);
    if (shown < rows.count)
        write_row(out, account, &rest, label);
    return 2 + shown + (shown < rows.count);
}

/* A scan lists its holders anyway. */
static size_t write_objects(FILE *out, const struct subject *subject)
{
    CLEANUP(row_objects_deinit) struct row_objects objects = objects_of_row(subject);
    if (!objects.type || !subject->findings || !conclusion_has_cause(subject->conclusion))
        return 0;
    const struct account_row *row = subject->conclusion->row;
    AUTO_FREE char *path =
        describe_path(&subject->change->latest.result, row->holder ? row->name : NULL,
                      row->holder ? &row->holder->path : &row->loss->path);
    AUTO_FREE char *lines = objects.are_made_there ? describe_python_lines(&objects.lines) : NULL;
    fprintf(out, "\n%s  %s  %s\n", row_kind_name(row->kind), format_bytes(row->bytes).text, path);
    if (lines)
        fprintf(out, "    made in %s\n", lines);
    return 2 + (lines != NULL);
}

size_t write_conclusion(FILE *out, const struct subject *subject, size_t top)
{
    const struct style style = style_for(out);
    const enum state state = subject->conclusion->state;
    const char *mood = state == STATE_LEAK     ? style.alarm
                       : state == STATE_STEADY ? style.good
                                               : style.strong;
    CLEANUP(opening_deinit) struct opening opening;
    opening_init(&opening, subject);
    fprintf(out, "%s%s%s\n%s\nNext: %s\n", mood, opening.answer, style.plain, opening.weight,
            opening.next);
    size_t lines = 3 + write_account(out, subject, top ?: USUAL_ROWS);
    lines += write_objects(out, subject);
    return lines + (slack_is_notable(subject) ? write_slack(out, subject) : 0);
}
