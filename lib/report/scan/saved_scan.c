#include "report/scan/saved_scan.h"

#include "base/io/json_stream.h"
#include "report/scan/scan_json.h"

#define MAX_AMOUNT (UINT64_C(1) << 57) /* no address space is larger */

/* Its index, or `otherwise`. */
static unsigned find_name(const char *name, const char *const *names, size_t count,
                          unsigned otherwise)
{
    for (unsigned i = 0; i < count && name; i++)
        if (names[i] && strcmp(names[i], name) == 0)
            return i;
    return otherwise;
}

static struct heap_amount amount_at(const json_t *object, const char *blocks, const char *bytes)
{
    return (struct heap_amount){MIN(count_at(object, blocks), MAX_AMOUNT),
                                .bytes = MIN(count_at(object, bytes), MAX_AMOUNT)};
}

static struct scan_group *add_group(const json_t *row, uint64_t size, struct scan_result *result)
{
    return ARRAY_PUSH(&result->groups,
                      (struct scan_group){size, scan_result_keep(result, text_at(row, "type")),
                                          find_name(text_at(row, "type_source"), type_source_names,
                                                    COUNT_OF(type_source_names), TYPE_UNKNOWN),
                                          .holder = NO_ID});
}

static struct scan_path read_path(const json_t *row, struct scan_result *result)
{
    const json_t *steps = json_object_get(row, "path");
    struct scan_path path = {.count = MIN(json_array_size(steps), MAX_PATH_STEPS)};
    for (size_t i = 0; i < path.count; i++) {
        const json_t *step = json_array_get(steps, i);
        path.steps[i] = (struct scan_step){scan_result_keep(result, text_at(step, "member")),
                                           (uint32_t)result->groups.count,
                                           count_at(step, "min_size"),
                                           count_at(step, "max_size"),
                                           amount_at(step, "blocks", "bytes"),
                                           json_is_true(json_object_get(step, "linked")),
                                           json_is_true(json_object_get(step, "follows_gap"))};
        add_group(step, path.steps[i].min_size, result);
    }
    return path;
}

static struct error *add_holder(const json_t *row, struct scan_result *result)
{
    struct scan_holder holder = {find_name(text_at(row, "kind"), holder_kind_names,
                                           COUNT_OF(holder_kind_names), HOLDER_GARBAGE + 1),
                                 scan_result_keep(result, text_at(row, "name")),
                                 scan_result_keep(result, text_at(row, "module")),
                                 .size = count_at(row, "variable_bytes") ?: sizeof(uint64_t),
                                 .amount = amount_at(row, "blocks", "bytes"),
                                 .rival = scan_result_keep(result, text_at(row, "shared_with")),
                                 .path = read_path(row, result)};
    if (!holder.name || holder.kind > HOLDER_GARBAGE)
        return error_new("holder %zu has no name, or no valid `kind`", result->holders.count);
    holder.is_toss_up = holder.rival && json_is_true(json_object_get(row, "toss_up"));
    if (holder_is_unnamed(&holder))
        holder.offset = strtoull(strstr(holder.name, "+0x") + 1, NULL, 16);
    ARRAY_PUSH(&result->holders, holder);
    return NULL;
}

static struct error *add_loss(const json_t *row, struct scan_result *result)
{
    const struct scan_loss loss = {strcmp(text_at(row, "shape") ?: "", "cycle") == 0 ? LOSS_CYCLE
                                                                                     : LOSS_HEAD,
                                   count_at(row, "structures"), amount_at(row, "blocks", "bytes"),
                                   .path = read_path(row, result)};
    if (loss.path.count == 0)
        return error_new("loss %zu has no path", result->losses.count);
    ARRAY_PUSH(&result->losses, loss);
    return NULL;
}

static void read_totals(const json_t *scan, struct scan_result *result)
{
    const json_t *totals = json_object_get(scan, "totals");
    const json_t *process = json_array_get(json_object_get(scan, "processes"), 0);
    result->process_name = scan_result_keep(result, text_at(process, "name") ?: "");
    result->date = fmax(real_at(scan, "date"), 0);
    result->in_use = amount_at(totals, "in_use_blocks", "in_use_bytes");
    result->lost = amount_at(totals, "unreachable_blocks", "unreachable_bytes");
    result->lacks_proof = json_is_null(json_object_get(totals, "unreachable_bytes"));
    result->resident.total = count_at(totals, "rss_bytes");
    result->resident.free = count_at(json_object_get(scan, "resident"), "free_bytes");
}

static void read_warnings(const json_t *scan, struct scan_result *result)
{
    const json_t *warnings = json_object_get(scan, "warnings");
    for (size_t i = 0; i < json_array_size(warnings); i++)
        if (json_is_string(json_array_get(warnings, i)))
            warnings_add(&result->warnings, "%s", json_string_value(json_array_get(warnings, i)));
    uint64_t listed = 0;
    ARRAY_FOR_EACH(group, &result->groups)
        listed = saturating_add(listed, group->all.blocks);
    ARRAY_FOR_EACH(holder, &result->holders)
        listed = saturating_add(listed, holder->amount.blocks);
    ARRAY_FOR_EACH(loss, &result->losses)
        listed = saturating_add(listed, loss->amount.blocks);
    if (listed < 2 * result->in_use.blocks)
        warnings_add(&result->warnings,
                     "it was cut by --top, so a row that it leaves out will look new or gone");
}

struct error *read_saved_scan(const json_t *scan, struct scan_result *result)
{
    *result = (struct scan_result){0};
    if (json_is_true(json_object_get(scan, "traced_only")))
        return error_new("its scan did not walk the heap, so it has no holders to compare");
    read_totals(scan, result);
    size_t i;
    const json_t *row;
    json_array_foreach(json_object_get(scan, "groups"), i, row)
        add_group(row, count_at(row, "size"), result)
            ->all = amount_at(row, "blocks", "bytes");
    json_array_foreach(json_object_get(scan, "holders"), i, row) TRY(add_holder(row, result));
    json_array_foreach(json_object_get(scan, "losses"), i, row) TRY(add_loss(row, result));
    read_warnings(scan, result);
    return NULL;
}
