#include "scan/result/growth.h"

#include <inttypes.h>

enum {
    MINOR_KIND = 30, /* so many times lighter than the heaviest */
    MAX_HEIRS = 64,  /* of one holder: a trace could claim that each overlaps all others */
};

static double rate(const struct scan_result *later, uint64_t before, uint64_t after)
{
    return ((double)after - (double)before) / to_seconds(later->interval);
}

/* The rows of both scans get ids from one set, so those that are the same thing share an id. */
struct matching {
    struct string_set keys;
    ARRAY(uint64_t) earlier_bytes; /* by id */
};

static void matching_deinit(struct matching *matching)
{
    string_set_deinit(&matching->keys);
    ARRAY_FREE(&matching->earlier_bytes);
}

PRINTF_LIKE(2, 3)
static uint32_t id_of(struct matching *matching, const char *format, ...)
{
    AUTO_FREE char *key = FORMAT_OWN_ARGUMENTS(format);
    return string_set_intern(&matching->keys, key, strlen(key));
}

static uint64_t *earlier_bytes(struct matching *matching, uint32_t id)
{
    return ARRAY_AT_GROWING(&matching->earlier_bytes, id);
}

static uint32_t group_id(struct matching *matching, const struct scan_group *group)
{
    return id_of(matching, "group %" PRIu64 " %d %s", group->size, group->type_source,
                 group->type ?: "");
}

static uint32_t loss_id(struct matching *matching, const struct scan_result *result,
                        const struct scan_loss *loss)
{
    const struct scan_group *head = &result->groups.items[loss->path.steps[0].group];
    return id_of(matching, "loss %d %" PRIu64 " %s", loss->shape,
                 head->type ? 0 : size_class(head->size), head->type ?: "");
}

static uint32_t share_id(struct matching *matching, uint32_t holder, const struct scan_group *group)
{
    return id_of(matching, "share %u %u", holder, group_id(matching, group));
}

/* A variable is known by its place, since one without a name may be taken for another stretch of
 * its module the second time. Any other holder is known by its name. */
struct place {
    uint32_t space, holder;
    uint64_t start, end;
};

typedef ARRAY(struct place) place_array;

static struct place place_of(struct matching *matching, const struct scan_result *result,
                             uint32_t index)
{
    const struct scan_holder *holder = &result->holders.items[index];
    uint32_t space = id_of(matching, "space %d %s %s", holder->kind,
                           holder->size > 0 ? "" : holder->name, holder->module ?: "");
    return (struct place){space, index, holder->offset, holder->offset + MAX(holder->size, 1)};
}

static int compare_places(const void *left, const void *right)
{
    const struct place *a = left;
    const struct place *b = right;
    return COMPARE(a->space, b->space) ?: COMPARE(a->start, b->start);
}

static int compare_overlapping(const void *left, const void *right)
{
    const struct place *a = left;
    const struct place *b = right;
    return COMPARE(a->space, b->space) ?: (a->start >= b->end) - (a->end <= b->start);
}

static place_array sorted_places(struct matching *matching, const struct scan_result *result)
{
    place_array places = {0};
    ARRAY_RESERVE(&places, result->holders.count + 1);
    for (uint32_t i = 0; i < result->holders.count; i++)
        ARRAY_PUSH(&places, place_of(matching, result, i));
    ARRAY_SORT(&places, compare_places);
    return places;
}

/* The later holders that an earlier one has become. */
struct heirs {
    const struct place *items;
    size_t count;
};

static struct heirs find_heirs(const place_array *places, struct place wanted)
{
    const struct place *first =
        bsearch(&wanted, places->items, places->count, sizeof wanted, compare_overlapping);
    if (!first)
        return (struct heirs){0};
    const struct place *last = first;
    while (last - first < MAX_HEIRS && first > places->items &&
           compare_overlapping(&wanted, first - 1) == 0)
        first--;
    while (last - first < MAX_HEIRS && last < ARRAY_LAST(places) &&
           compare_overlapping(&wanted, last + 1) == 0)
        last++;
    return (struct heirs){first, (size_t)(last - first) + 1};
}

/* Divides the earlier bytes of a holder, or of its share in a group, as its heirs' bytes are
 * divided. Otherwise one of them would seem to grow by what another seems to lose. */
static void bequeath(struct matching *matching, const struct scan_result *later, struct heirs heirs,
                     const struct scan_group *group, uint64_t bytes)
{
    double total = 0;
    ARRAY_FOR_EACH(heir, &heirs)
        total += (double)later->holders.items[heir->holder].amount.bytes;
    ARRAY_FOR_EACH(heir, &heirs) {
        double own = (double)later->holders.items[heir->holder].amount.bytes;
        uint32_t id = group ? share_id(matching, heir->holder, group)
                            : id_of(matching, "holder %u", heir->holder);
        *earlier_bytes(matching, id) +=
            own == total ? bytes : (uint64_t)((double)bytes * own / total);
    }
}

static void note_earlier(struct matching *matching, const struct scan_result *earlier,
                         const struct scan_result *later)
{
    ARRAY_FOR_EACH(group, &earlier->groups)
        *earlier_bytes(matching, group_id(matching, group)) += group->all.bytes;
    ARRAY_FOR_EACH(loss, &earlier->losses)
        *earlier_bytes(matching, loss_id(matching, earlier, loss)) += loss->amount.bytes;

    AUTO_FREE place_array places = sorted_places(matching, later);
    AUTO_FREE struct heirs *heirs = must_alloc(earlier->holders.count + 1, sizeof *heirs);
    for (uint32_t i = 0; i < earlier->holders.count; i++) {
        heirs[i] = find_heirs(&places, place_of(matching, earlier, i));
        bequeath(matching, later, heirs[i], NULL, earlier->holders.items[i].amount.bytes);
    }
    ARRAY_FOR_EACH(share, &earlier->shares)
        bequeath(matching, later, heirs[share->holder], &earlier->groups.items[share->group],
                 share->amount.bytes);
}

static void set_rates(struct matching *matching, struct scan_result *later)
{
    ARRAY_FOR_EACH(group, &later->groups)
        group->bytes_per_second =
            rate(later, *earlier_bytes(matching, group_id(matching, group)), group->all.bytes);
    ARRAY_FOR_EACH(loss, &later->losses)
        loss->bytes_per_second = rate(
            later, *earlier_bytes(matching, loss_id(matching, later, loss)), loss->amount.bytes);
    for (uint32_t i = 0; i < later->holders.count; i++) {
        struct scan_holder *holder = &later->holders.items[i];
        holder->bytes_per_second = rate(
            later, *earlier_bytes(matching, id_of(matching, "holder %u", i)), holder->amount.bytes);
    }
    ARRAY_FOR_EACH(share, &later->shares) {
        uint32_t id = share_id(matching, share->holder, &later->groups.items[share->group]);
        share->bytes_per_second = rate(later, *earlier_bytes(matching, id), share->amount.bytes);
    }
}

void scan_compare(const struct scan_result *earlier, struct scan_result *later)
{
    if (earlier->pid != later->pid || earlier->program_entry != later->program_entry ||
        earlier->time >= later->time) {
        warnings_add(&later->warnings,
                     "process %d started another program between the scans, so there are no rates",
                     later->pid);
        return;
    }
    if (earlier->is_partial && !later->is_partial)
        warnings_add(&later->warnings, "the first scan was partial, so the rates may be too high");
    later->interval = later->time - earlier->time;
    later->in_use_per_second = rate(later, earlier->in_use.bytes, later->in_use.bytes);
    later->lost_per_second = rate(later, earlier->lost.bytes, later->lost.bytes);
    later->free_per_second = rate(later, earlier->resident.free, later->resident.free);
    later->resident_per_second = rate(later, earlier->resident.total, later->resident.total);

    CLEANUP(matching_deinit) struct matching matching = {0};
    note_earlier(&matching, earlier, later);
    set_rates(&matching, later);
}

static double growth_of(const struct ranked_row *row)
{
    return row->bytes_per_second > 0 ? row->bytes_per_second : 0;
}

static int compare_rows(const void *left, const void *right)
{
    const struct ranked_row *a = left;
    const struct ranked_row *b = right;
    return COMPARE(growth_of(b), growth_of(a))
               ?: COMPARE(b->bytes, a->bytes)
               ?: COMPARE(b->is_loss, a->is_loss) ?: COMPARE(a->index, b->index);
}

ranking rank_groups(const struct scan_result *result)
{
    ranking rows = {0};
    ARRAY_FOR_EACH(group, &result->groups)
        ARRAY_PUSH(&rows, (struct ranked_row){(uint32_t)rows.count, false, group->all.bytes,
                                              group->bytes_per_second});
    ARRAY_SORT(&rows, compare_rows);
    return rows;
}

ranking rank_holders(const struct scan_result *result)
{
    ranking rows = {0};
    ARRAY_FOR_EACH(holder, &result->holders)
        ARRAY_PUSH(&rows, (struct ranked_row){(uint32_t)rows.count, false, holder->amount.bytes,
                                              holder->bytes_per_second});
    ARRAY_SORT(&rows, compare_rows);
    return rows;
}

ranking rank_losses(const struct scan_result *result)
{
    ranking rows = {0};
    ARRAY_FOR_EACH(loss, &result->losses)
        ARRAY_PUSH(&rows, (struct ranked_row){(uint32_t)rows.count, true, loss->amount.bytes,
                                              loss->bytes_per_second});
    ARRAY_SORT(&rows, compare_rows);
    return rows;
}

ranking rank_losses_and_holders(const struct scan_result *result)
{
    ranking rows = rank_losses(result);
    AUTO_FREE ranking holders = rank_holders(result);
    ARRAY_APPEND(&rows, holders.items, holders.count);
    ARRAY_SORT(&rows, compare_rows);
    return rows;
}

struct weighed_kind {
    struct scan_step step;
    double weight, heaviest; /* in all, and of the step's own group */
};

static void add_share(struct weighed_kind *kind, const struct scan_share *share, uint64_t size,
                      double weight)
{
    struct scan_step *step = &kind->step;
    if (step->amount.blocks == 0 || weight > kind->heaviest) {
        kind->heaviest = weight;
        step->group = share->group;
    }
    step->min_size = step->amount.blocks ? MIN(step->min_size, size) : size;
    step->max_size = MAX(step->max_size, size);
    heap_amount_add(&step->amount, share->amount);
    kind->weight += weight;
}

static int compare_weights(const void *left, const void *right)
{
    const struct weighed_kind *a = left;
    const struct weighed_kind *b = right;
    return COMPARE(b->weight, a->weight) ?: COMPARE(a->step.group, b->step.group);
}

struct scan_path leading_kinds(const struct scan_result *result, uint32_t holder, size_t limit)
{
    bool grows = result->holders.items[holder].bytes_per_second > 0;
    CLEANUP(number_set_deinit) struct number_set keys = {0};
    AUTO_FREE ARRAY(struct weighed_kind) kinds = {0};
    for (size_t end = ARRAY_COUNT_UP_TO(&result->shares, holder, holder);
         end > 0 && result->shares.items[end - 1].holder == holder; end--) {
        const struct scan_share *share = &result->shares.items[end - 1];
        const struct scan_group *group = &result->groups.items[share->group];
        uint32_t id = number_set_intern(&keys, kind_key(group->type, group->size));
        add_share(ARRAY_AT_GROWING(&kinds, id), share, group->size,
                  grows ? share->bytes_per_second : (double)share->amount.bytes);
    }
    ARRAY_SORT(&kinds, compare_weights);
    struct scan_path leading = {0};
    ARRAY_FOR_EACH(kind, &kinds)
        if (leading.count < MIN(limit, MAX_PATH_STEPS) &&
            kind->weight >= kinds.items[0].weight / MINOR_KIND)
            leading.steps[leading.count++] = kind->step;
    return leading;
}

const struct scan_share *fastest_share_of_group(const struct scan_result *result, uint32_t group)
{
    const struct scan_share *best = NULL;
    ARRAY_FOR_EACH(share, &result->shares)
        if (share->group == group && share->bytes_per_second > (best ? best->bytes_per_second : 0))
            best = share;
    return best;
}
