#include "scan/stored/merge.h"

#include <inttypes.h>
#include <math.h>

struct weight {
    uint64_t bytes;
    uint32_t key;
};

/* Where the rows of one table go, for all the scans one after another. Rows with equal keys go to
 * one place, and the places are in order of their bytes. */
struct places {
    struct string_set keys;
    ARRAY(struct weight) weights; /* by key */
    ARRAY(uint32_t) of_row;
    size_t first; /* the first row of the scan at hand */
};

struct merger {
    struct merged_scan *merged;
    struct places groups, holders, losses;
    struct number_set kind_keys, share_keys;
    struct string_set warnings;
};

static void places_deinit(struct places *places)
{
    string_set_deinit(&places->keys);
    ARRAY_FREE(&places->weights);
    ARRAY_FREE(&places->of_row);
}

/* Takes over the key. */
static void places_add(struct places *places, char *key, uint64_t bytes)
{
    uint32_t id = string_set_intern(&places->keys, key, strlen(key));
    struct weight *weight = ARRAY_AT_GROWING(&places->weights, id);
    *weight = (struct weight){weight->bytes + bytes, id};
    ARRAY_PUSH(&places->of_row, id);
    free(key);
}

static int compare_weights(const void *left, const void *right)
{
    const struct weight *a = left;
    const struct weight *b = right;
    return COMPARE(b->bytes, a->bytes) ?: COMPARE(a->key, b->key);
}

static void places_settle(struct places *places)
{
    ARRAY_SORT(&places->weights, compare_weights);
    AUTO_FREE uint32_t *of_key = must_alloc(places->weights.count + 1, sizeof *of_key);
    for (uint32_t place = 0; place < places->weights.count; place++)
        of_key[places->weights.items[place].key] = place;
    ARRAY_FOR_EACH(row, &places->of_row)
        *row = of_key[*row];
}

static uint32_t place_of(const struct places *places, size_t row)
{
    return places->first + row < places->of_row.count && row != NO_ID
               ? places->of_row.items[places->first + row]
               : NO_ID;
}

static char *key_of_group(const struct scan_group *group)
{
    return must_format("%" PRIu64 " %d %s", group->size, group->type_source, group->type ?: "");
}

char *key_of_holder(const struct scan_holder *holder)
{
    return must_format("%s\n%s", holder->name, holder->module ?: "");
}

static char *key_of_loss(const struct scan_result *result, const struct scan_loss *loss)
{
    AUTO_FREE char *head = key_of_group(&result->groups.items[loss->path.steps[0].group]);
    return must_format("%d %s", loss->shape, head);
}

static void plan_places(struct merger *merger)
{
    ARRAY_FOR_EACH(part, &merger->merged->parts) {
        const struct scan_result *result = &part->scan->result;
        ARRAY_FOR_EACH(group, &result->groups)
            places_add(&merger->groups, key_of_group(group), group->all.bytes);
        ARRAY_FOR_EACH(holder, &result->holders)
            places_add(&merger->holders, key_of_holder(holder), holder->amount.bytes);
        ARRAY_FOR_EACH(loss, &result->losses)
            places_add(&merger->losses, key_of_loss(result, loss), loss->amount.bytes);
    }
    places_settle(&merger->groups);
    places_settle(&merger->holders);
    places_settle(&merger->losses);
}

/* The first path stands for all, and has the amounts of those that go the same way. */
static void add_path(const struct merger *merger, struct scan_path *sum, struct scan_path path)
{
    for (size_t i = 0; i < path.count; i++)
        path.steps[i].group = place_of(&merger->groups, path.steps[i].group);
    if (sum->count == 0) {
        *sum = path;
        return;
    }
    for (size_t i = 0; i < MIN(sum->count, path.count); i++) {
        struct scan_step *step = &sum->steps[i];
        if (step->group != path.steps[i].group)
            return;
        heap_amount_add(&step->amount, path.steps[i].amount);
        step->min_size = MIN(step->min_size, path.steps[i].min_size);
        step->max_size = MAX(step->max_size, path.steps[i].max_size);
    }
}

static void add_groups(const struct merger *merger, const struct scan_result *result)
{
    for (size_t i = 0; i < result->groups.count; i++) {
        struct scan_group group = result->groups.items[i];
        struct scan_group *sum =
            ARRAY_AT_GROWING(&merger->merged->result.groups, place_of(&merger->groups, i));
        bool holds_most =
            group.all.blocks - group.lost.blocks >= sum->all.blocks - sum->lost.blocks;
        group.holder = holds_most ? place_of(&merger->holders, group.holder) : sum->holder;
        heap_amount_add(&group.all, sum->all);
        heap_amount_add(&group.lost, sum->lost);
        *sum = group;
    }
}

static void add_owners(const struct merger *merger, const struct scan_result *result)
{
    struct scan_result *whole = &merger->merged->result;
    for (size_t i = 0; i < result->holders.count; i++) {
        struct scan_holder holder = result->holders.items[i];
        struct scan_holder *sum = ARRAY_AT_GROWING(&whole->holders, place_of(&merger->holders, i));
        add_path(merger, &sum->path, holder.path);
        holder.path = sum->path;
        heap_amount_add(&holder.amount, sum->amount);
        *sum = holder;
    }
    for (size_t i = 0; i < result->losses.count; i++) {
        struct scan_loss loss = result->losses.items[i];
        struct scan_loss *sum = ARRAY_AT_GROWING(&whole->losses, place_of(&merger->losses, i));
        add_path(merger, &sum->path, loss.path);
        add_path(merger, &sum->ring, loss.ring);
        loss.path = sum->path;
        loss.ring = sum->ring;
        loss.structures += sum->structures;
        heap_amount_add(&loss.amount, sum->amount);
        *sum = loss;
    }
}

static void add_shares(struct merger *merger, const struct scan_result *result)
{
    ARRAY_FOR_EACH(own, &result->shares) {
        struct scan_share share = {place_of(&merger->holders, own->holder),
                                   place_of(&merger->groups, own->group), own->amount, NAN};
        uint32_t id =
            number_set_intern(&merger->share_keys, (uint64_t)share.holder << 32 | share.group);
        struct scan_share *sum = ARRAY_AT_GROWING(&merger->merged->result.shares, id);
        heap_amount_add(&share.amount, sum->amount);
        *sum = share;
    }
}

static int compare_shares(const void *left, const void *right)
{
    const struct scan_share *a = left;
    const struct scan_share *b = right;
    return COMPARE(a->holder, b->holder) ?: COMPARE(a->group, b->group);
}

static void add_kinds(struct merger *merger, struct merged_part *part)
{
    block_kinds *kinds = &merger->merged->kinds;
    part->kinds = must_alloc(part->scan->kinds.count + 1, sizeof *part->kinds);
    for (size_t i = 0; i < part->scan->kinds.count; i++) {
        struct block_kind kind = part->scan->kinds.items[i];
        kind.group = place_of(&merger->groups, kind.group);
        kind.owner = place_of(kind.is_lost ? &merger->losses : &merger->holders, kind.owner);
        part->kinds[i] = block_kinds_intern(kinds, &merger->kind_keys, kind);
        kinds->items[part->kinds[i]].older += kind.older;
    }
}

static void add_totals(struct scan_result *sum, const struct scan_result *result)
{
    sum->is_traced_only |= result->is_traced_only;
    sum->is_partial |= result->is_partial;
    sum->pause = MAX(sum->pause, result->pause);
    sum->resident.total += result->resident.total;
    sum->resident.in_use += result->resident.in_use;
    sum->resident.free += result->resident.free;
    sum->resident.stacks += result->resident.stacks;
    sum->resident.files += result->resident.files;
    sum->resident.other += result->resident.other;
    heap_amount_add(&sum->in_use, result->in_use);
    heap_amount_add(&sum->lost, result->lost);
    sum->free_bytes += result->free_bytes;
    sum->top_bytes += result->top_bytes;
    sum->arenas += result->arenas;
}

static void add_warnings(struct merger *merger, const struct scan_result *result)
{
    ARRAY_FOR_EACH(message, &result->warnings.messages) {
        size_t known = merger->warnings.strings.count;
        if (string_set_intern(&merger->warnings, *message, strlen(*message)) == known)
            warnings_add(&merger->merged->result.warnings, "%s", *message);
    }
}

static void add_part(struct merger *merger, struct merged_part *part)
{
    const struct scan_result *result = &part->scan->result;
    add_totals(&merger->merged->result, result);
    add_groups(merger, result);
    add_owners(merger, result);
    add_shares(merger, result);
    add_kinds(merger, part);
    add_warnings(merger, result);
    merger->groups.first += result->groups.count;
    merger->holders.first += result->holders.count;
    merger->losses.first += result->losses.count;
}

void merge_listed_scans(const scan_list *scans, struct merged_scan *merged)
{
    *merged = (struct merged_scan){0};
    ARRAY_FOR_EACH(scan, scans)
        if (number_set_intern(&merged->pids, (uint32_t)(*scan)->result.pid) == merged->parts.count)
            ARRAY_PUSH(&merged->parts, (struct merged_part){*scan, NULL});
    if (merged->parts.count == 0)
        return;

    const struct scan_result *first = &merged->parts.items[0].scan->result;
    merged->result = (struct scan_result){.pid = first->pid,
                                          .process_name = first->process_name,
                                          .more_processes = merged->parts.count - 1,
                                          .allocator = first->allocator,
                                          .has_contents = first->has_contents,
                                          .in_use_per_second = NAN,
                                          .lost_per_second = NAN,
                                          .free_per_second = NAN,
                                          .resident_per_second = NAN};
    struct merger merger = {.merged = merged};
    plan_places(&merger);
    ARRAY_FOR_EACH(part, &merged->parts)
        add_part(&merger, part);
    ARRAY_SORT(&merged->result.shares, compare_shares);
    places_deinit(&merger.groups);
    places_deinit(&merger.holders);
    places_deinit(&merger.losses);
    number_set_deinit(&merger.kind_keys);
    number_set_deinit(&merger.share_keys);
    string_set_deinit(&merger.warnings);
}

void merge_scans(const stored_scans *scans, int32_t pid, struct merged_scan *merged)
{
    AUTO_FREE scan_list chosen = {0};
    ARRAY_FOR_EACH(scan, scans)
        if (!scan->failure && is_closing_scan(scan) && (pid == 0 || scan->result.pid == pid))
            ARRAY_PUSH(&chosen, scan);
    merge_listed_scans(&chosen, merged);
}

void merged_scan_deinit(struct merged_scan *merged)
{
    scan_result_deinit(&merged->result);
    ARRAY_FREE(&merged->kinds);
    number_set_deinit(&merged->pids);
    ARRAY_FREE_EACH(part, &merged->parts, free(part->kinds));
}
