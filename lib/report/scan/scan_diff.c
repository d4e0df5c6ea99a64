#include "report/scan/scan_diff.h"

#include "base/text.h"
#include "report/json_value.h"
#include "report/scan/scan_words.h"
#include "scan/snapshots/difference.h"

#include <math.h>

enum {
    OWNERS_SHOWN = 12,
    GROUPS_SHOWN = 6,
};

/* A row of the later scan, or one that only the earlier has. */
struct change {
    const struct scan_result *result;
    enum scan_table table;
    uint32_t row;
    uint64_t bytes; /* that it has in the later */
    struct gain gain;
};

typedef ARRAY(struct change) change_array;

struct scan_diff {
    const struct scan_result *before, *after;
    double seconds;              /* NAN unless both have a date, in that order */
    change_array owners, groups; /* the greatest gain first */
};

static void add_changes(struct scan_diff *diff, const struct scan_result *rows)
{
    struct scan_difference gains;
    scan_difference_init(&gains, rows, diff->before, diff->after, 0);
    for (enum scan_table table = 0; table < SCAN_TABLES; table++) {
        change_array *list = table == SCAN_GROUPS ? &diff->groups : &diff->owners;
        for (uint32_t row = 0; row < count_rows(rows, table); row++) {
            const uint64_t bytes = amount_of_row(rows, table, row).bytes;
            const struct gain gain = gains.of[table][row];
            const bool is_gone = gain.bytes < 0.5 - (double)bytes &&
                                 !(table == SCAN_LOSSES && diff->after->lacks_proof);
            if (fabs(gain.bytes) >= 0.5 && (rows == diff->after || is_gone))
                ARRAY_PUSH(
                    list, (struct change){rows, table, row, rows == diff->after ? bytes : 0, gain});
        }
    }
    scan_difference_deinit(&gains);
}

/* What only changed its holder is no gain. */
static double own_gain(const struct change *change)
{
    return change->gain.bytes - change->gain.moved;
}

static int compare_changes(const void *left, const void *right)
{
    const struct change *a = left;
    const struct change *b = right;
    return COMPARE(own_gain(b), own_gain(a)) ?: COMPARE(b->bytes, a->bytes) ?: COMPARE(a->row, b->row);
}

static struct scan_diff compare_scans(const struct scan_result *before,
                                      const struct scan_result *after)
{
    const bool has_interval = before->date > 0 && after->date > before->date;
    struct scan_diff diff = {before, after,
                             .seconds = has_interval ? after->date - before->date : NAN};
    add_changes(&diff, after);
    add_changes(&diff, before);
    ARRAY_SORT(&diff.owners, compare_changes);
    ARRAY_SORT(&diff.groups, compare_changes);
    return diff;
}

static void scan_diff_deinit(struct scan_diff *diff)
{
    ARRAY_FREE(&diff->owners);
    ARRAY_FREE(&diff->groups);
}

static double gain_in(uint64_t before, uint64_t after)
{
    return (double)after - (double)before;
}

static char *describe_answer(const struct scan_diff *diff)
{
    const double gain = gain_in(diff->before->resident.total, diff->after->resident.total);
    const double freed = gain_in(diff->before->resident.free, diff->after->resident.free);
    const struct change *first = diff->owners.count > 0 ? diff->owners.items : NULL;
    AUTO_FREE char *name = text_printable(diff->after->process_name);
    char *text = must_format("%s has %s %s", name, format_bytes(fabs(gain)).text,
                             gain < 0 ? "less" : "more");
    if (!isnan(diff->seconds))
        must_append(&text, " ", "after %s",
                    format_duration((nanoseconds)(fmin(diff->seconds, 1e9) * SECOND)).text);
    const double most = first ? own_gain(first) : 0;
    if (freed > fmax(most, 0) && freed > gain / 2) {
        must_append(&text, ": ", "the allocator keeps %s more that is free.",
                    format_bytes(freed).text);
    } else if (!first || most < 1) {
        must_append(&text, ": ", "no holder or loss has grown.");
    } else if (first->table == SCAN_LOSSES) {
        must_append(&text, ": ", "%s more is lost.",
                    format_bytes(gain_in(diff->before->lost.bytes, diff->after->lost.bytes)).text);
    } else {
        AUTO_FREE char *holder = describe_holder(&first->result->holders.items[first->row]);
        must_append(&text, ": ", "%s keeps %s more.", holder, format_bytes(most).text);
    }
    return text;
}

static char *describe_change(const struct change *change)
{
    const struct scan_result *result = change->result;
    if (change->table == SCAN_GROUPS) {
        AUTO_FREE char *type = describe_type(&result->groups.items[change->row]);
        return must_format("%s B%s%s", format_count(result->groups.items[change->row].size).text,
                           type ? " " : "", type ?: "");
    }
    if (change->table == SCAN_LOSSES)
        return describe_path(result, NULL, &result->losses.items[change->row].path);
    const struct scan_holder *holder = &result->holders.items[change->row];
    return describe_path(result, holder->name, &holder->path);
}

/* Those that changed most, either way. */
static void write_changes(FILE *out, const change_array *changes, size_t limit, const char *title)
{
    size_t first_count = 0;
    size_t last_start = changes->count;
    while (first_count < last_start && first_count + changes->count - last_start < limit) {
        if (own_gain(&changes->items[first_count]) >= -own_gain(&changes->items[last_start - 1]))
            first_count++;
        else
            last_start--;
    }
    if (changes->count > 0)
        fprintf(out, "\n%10s %10s %11s  %s\n", "before", "after", "change", title);
    for (size_t i = 0; i < changes->count; i++) {
        if (first_count <= i && i < last_start)
            continue;
        const struct change *change = &changes->items[i];
        const double gain = change->gain.bytes;
        AUTO_FREE char *amount =
            must_format("%c%s", gain < 0 ? '-' : '+', format_bytes(fabs(gain)).text);
        AUTO_FREE char *text = describe_change(change);
        fprintf(out, "%10s %10s %11s  %s%s%s\n",
                format_bytes(fmax((double)change->bytes - gain, 0)).text,
                format_bytes((double)change->bytes).text, amount,
                change->table == SCAN_GROUPS   ? ""
                : change->table == SCAN_LOSSES ? "lost  "
                                               : "held  ",
                text,
                fabs(change->gain.moved) > fabs(gain) / 2 ? "  (its blocks changed holders)" : "");
    }
    if (first_count < last_start)
        fprintf(out, "%s more: see --format json.\n", format_count(last_start - first_count).text);
}

void write_scan_diff_text(FILE *out, const struct scan_result *before,
                          const struct scan_result *after)
{
    CLEANUP(scan_diff_deinit) struct scan_diff diff = compare_scans(before, after);
    AUTO_FREE char *answer = describe_answer(&diff);
    fprintf(out, "%s\n", answer);
    write_changes(out, &diff.owners, OWNERS_SHOWN, "holder or loss");
    write_changes(out, &diff.groups, GROUPS_SHOWN, "size and type");
}

static json_t *value_of_side(const struct scan_result *result)
{
    return OBJECT(
        {"rss_bytes", value_of_count(result->resident.total)},
        {"in_use_bytes", value_of_count(result->in_use.bytes)},
        {"resident_free_bytes", value_of_count(result->resident.free)},
        {"unreachable_bytes", value_of_known_count(!result->lacks_proof, result->lost.bytes)});
}

static json_t *value_of_subject(const struct change *change)
{
    const struct scan_result *result = change->result;
    if (change->table == SCAN_HOLDERS)
        return OBJECT({"name", value_of_text(result->holders.items[change->row].name)},
                      {"module", value_of_text(result->holders.items[change->row].module)});
    const struct scan_group *group =
        &result->groups.items[change->table == SCAN_GROUPS
                                  ? change->row
                                  : result->losses.items[change->row].path.steps[0].group];
    return OBJECT({"size", value_of_count(group->size)}, {"type", value_of_text(group->type)});
}

static json_t *value_of_changes(const struct scan_diff *diff, enum scan_table table)
{
    json_t *rows = json_array();
    ARRAY_FOR_EACH(change, table == SCAN_GROUPS ? &diff->groups : &diff->owners) {
        if (change->table != table)
            continue;
        json_t *row = value_of_subject(change);
        json_object_update_new(
            row, OBJECT({"bytes", value_of_count(change->bytes)},
                        {"gained_bytes", json_integer(llround(change->gain.bytes))},
                        {"gained_blocks", json_integer(llround(change->gain.blocks))},
                        {"bytes_per_second", value_of_real(change->gain.bytes / diff->seconds)}));
        json_array_append_new(rows, row);
    }
    return rows;
}

void write_scan_diff_json(FILE *out, const struct scan_result *before,
                          const struct scan_result *after)
{
    CLEANUP(scan_diff_deinit) struct scan_diff diff = compare_scans(before, after);
    AUTO_FREE char *answer = describe_answer(&diff);
    write_json_start(out);
    write_json_member(out, "answer", value_of_text(answer));
    write_json_member(out, "interval", value_of_real(diff.seconds));
    write_json_member(out, "before", value_of_side(before));
    write_json_member(out, "after", value_of_side(after));
    write_json_member(out, "holders", value_of_changes(&diff, SCAN_HOLDERS));
    write_json_member(out, "losses", value_of_changes(&diff, SCAN_LOSSES));
    write_json_end(out, "groups", value_of_changes(&diff, SCAN_GROUPS));
}
