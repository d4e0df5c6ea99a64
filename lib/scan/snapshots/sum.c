#include "scan/snapshots/sum.h"

#include "scan/snapshots/keys.h"

struct adding {
    struct scan_sum *sum;
    struct row_keys keys; /* which are the rows' places in the sum */
    struct string_set warnings;
    /* The part at hand: */
    const struct scan_result *result;
    const struct result_keys *places;
};

struct weight {
    uint64_t bytes;
    uint32_t key;
};

static int compare_weights(const void *left, const void *right)
{
    const struct weight *a = left;
    const struct weight *b = right;
    return COMPARE(b->bytes, a->bytes) ?: COMPARE(a->key, b->key);
}

/* Numbers the keys anew, by the bytes that their rows have together. */
static void sort_keys(struct row_keys *keys, const struct scan_result *const *results,
                      enum scan_table table)
{
    AUTO_FREE ARRAY(struct weight) weights = {0};
    for (size_t i = 0; i < keys->results.count; i++) {
        for (size_t row = 0; row < count_rows(results[i], table); row++) {
            const uint32_t key = keys->results.items[i].of[table][row];
            struct weight *weight = ARRAY_AT_GROWING(&weights, key);
            *weight =
                (struct weight){weight->bytes + amount_of_row(results[i], table, row).bytes, key};
        }
    }
    ARRAY_SORT(&weights, compare_weights);
    AUTO_FREE uint32_t *places = must_alloc(weights.count + 1, sizeof *places);
    for (uint32_t place = 0; place < weights.count; place++)
        places[weights.items[place].key] = place;
    for (size_t i = 0; i < keys->results.count; i++)
        for (size_t row = 0; row < count_rows(results[i], table); row++)
            keys->results.items[i].of[table][row] = places[keys->results.items[i].of[table][row]];
}

/* The path of the larger stands for both, and has the other's amounts as far as it goes the same
 * way. */
static struct scan_path add_path(const struct adding *adding, struct scan_path sum,
                                 struct scan_path path, bool is_larger)
{
    for (size_t i = 0; i < path.count; i++)
        path.steps[i].group = adding->places->of[SCAN_GROUPS][path.steps[i].group];
    if (is_larger && path.count > 0) {
        const struct scan_path smaller = sum;
        sum = path;
        path = smaller;
    }
    for (size_t i = 0; i < MIN(sum.count, path.count) && sum.steps[i].group == path.steps[i].group;
         i++) {
        struct scan_step *step = &sum.steps[i];
        heap_amount_add(&step->amount, path.steps[i].amount);
        step->min_size = MIN(step->min_size, path.steps[i].min_size);
        step->max_size = MAX(step->max_size, path.steps[i].max_size);
    }
    return sum.count > 0 ? sum : path;
}

static void add_groups(const struct adding *adding)
{
    const uint32_t *place = adding->places->of[SCAN_GROUPS];
    ARRAY_FOR_EACH(own, &adding->result->groups) {
        struct scan_group group = *own;
        struct scan_group *sum = ARRAY_AT_GROWING(&adding->sum->result.groups, *place++);
        if (group.all.blocks - group.lost.blocks < sum->all.blocks - sum->lost.blocks)
            group.holder = sum->holder;
        else if (group.holder != NO_ID)
            group.holder = adding->places->of[SCAN_HOLDERS][group.holder];
        heap_amount_add(&group.all, sum->all);
        heap_amount_add(&group.lost, sum->lost);
        *sum = group;
    }
}

static void add_owners(const struct adding *adding)
{
    struct scan_result *whole = &adding->sum->result;
    const uint32_t *place = adding->places->of[SCAN_HOLDERS];
    ARRAY_FOR_EACH(own, &adding->result->holders) {
        struct scan_holder *sum = ARRAY_AT_GROWING(&whole->holders, *place++);
        struct scan_holder holder = *own;
        holder.path = add_path(adding, sum->path, own->path, own->amount.bytes > sum->amount.bytes);
        heap_amount_add(&holder.amount, sum->amount);
        holder.shared_bytes += sum->shared_bytes;
        /* The names are of whichever has more. */
        const struct scan_holder *larger = sum->amount.bytes > own->amount.bytes ? sum : own;
        holder.name = larger->name;
        holder.rival = larger->rival;
        holder.is_toss_up = larger->is_toss_up;
        *sum = holder;
    }
    place = adding->places->of[SCAN_LOSSES];
    ARRAY_FOR_EACH(own, &adding->result->losses) {
        struct scan_loss *sum = ARRAY_AT_GROWING(&whole->losses, *place++);
        struct scan_loss loss = *own;
        loss.path = add_path(adding, sum->path, own->path, false);
        loss.ring = add_path(adding, sum->ring, own->ring, false);
        loss.structures += sum->structures;
        heap_amount_add(&loss.amount, sum->amount);
        *sum = loss;
    }
}

static struct block_kind place_kind(const struct result_keys *places, struct block_kind kind)
{
    kind.group = places->of[SCAN_GROUPS][kind.group];
    kind.owner = places->of[table_of_owner(&kind)][kind.owner];
    return kind;
}

static void add_resident(struct scan_resident *sum, struct scan_resident more)
{
    *sum = (struct scan_resident){sum->total + more.total, sum->in_use + more.in_use,
                                  sum->free + more.free,   sum->stacks + more.stacks,
                                  sum->files + more.files, sum->other + more.other};
}

static void add_totals(struct scan_result *sum, const struct scan_result *result)
{
    for (enum memory_class sort = 0; sort < MEMORY_CLASSES; sort++)
        if (result->charge.whole[sort] >= sum->charge.whole[sort])
            sum->largest_mapping[sort] =
                result->largest_mapping[sort] ?: sum->largest_mapping[sort];
    /* The largest process says most about a service. */
    if (result->charge.whole[MEMORY_ANONYMOUS] > sum->charge.whole[MEMORY_ANONYMOUS]) {
        sum->engine = result->engine;
        sum->allocator = result->allocator;
    }
    charge_add(&sum->charge, &result->charge);
    sum->runtime = sum->runtime ?: result->runtime;
    sum->is_traced_only |= result->is_traced_only;
    sum->is_partial |= result->is_partial;
    sum->lacks_proof &= result->lacks_proof;
    sum->snapshot = result->snapshot == SNAPSHOT_NONE ? SNAPSHOT_NONE : sum->snapshot;
    sum->pause = MAX(sum->pause, result->pause);
    add_resident(&sum->resident, result->resident);
    heap_amount_add(&sum->in_use, result->in_use);
    heap_amount_add(&sum->lost, result->lost);
    sum->free_bytes += result->free_bytes;
    slack_add(&sum->slack, &result->slack);
    sum->arenas += result->arenas;
}

static void add_part(struct adding *adding)
{
    struct scan_result *whole = &adding->sum->result;
    add_totals(whole, adding->result);
    add_groups(adding);
    add_owners(adding);
    ARRAY_FOR_EACH(kind, &adding->result->kinds)
        ARRAY_PUSH(&whole->kinds, place_kind(adding->places, *kind));
    ARRAY_FOR_EACH(message, &adding->result->warnings.messages) {
        size_t known = adding->warnings.strings.count;
        if (string_set_intern(&adding->warnings, *message, strlen(*message)) == known)
            warnings_add(&whole->warnings, "%s", *message);
    }
}

/* Of each row, a fork can have inherited no more than its parent has. */
static void add_inherited(const struct adding *adding, size_t fork, size_t parent)
{
    struct scan_result *whole = &adding->sum->result;
    const struct scan_result *own = &adding->sum->parts.items[fork].scan->result;
    const struct scan_result *source = &adding->sum->parts.items[parent].scan->result;
    for (enum scan_table table = SCAN_HOLDERS; table <= SCAN_LOSSES; table++) {
        AUTO_FREE uint64_t *most = must_alloc(adding->keys.count[table] + 1, sizeof *most);
        for (size_t row = 0; row < count_rows(source, table); row++)
            most[adding->keys.results.items[parent].of[table][row]] +=
                amount_of_row(source, table, row).resident;
        for (size_t row = 0; row < count_rows(own, table); row++) {
            const uint32_t place = adding->keys.results.items[fork].of[table][row];
            const uint64_t bytes = MIN(most[place], amount_of_row(own, table, row).resident);
            most[place] -= bytes;
            *(table == SCAN_HOLDERS ? &whole->holders.items[place].inherited
                                    : &whole->losses.items[place].inherited) += bytes;
        }
    }
    whole->inherited.free += MIN(own->resident.free, source->resident.free);
    whole->inherited.stacks += MIN(own->resident.stacks, source->resident.stacks);
    whole->inherited.other += MIN(own->resident.other, source->resident.other);
}

/* Parents are scanned before their children. */
static void link_parts(const struct adding *adding)
{
    struct scan_sum *sum = adding->sum;
    CLEANUP(number_set_deinit) struct number_set families = {0};
    AUTO_FREE ARRAY(size_t) parents = {0};
    for (size_t i = 0; i < sum->parts.count; i++) {
        struct scan_part *part = &sum->parts.items[i];
        const struct scan_result *own = &part->scan->result;
        part->kinds = must_alloc(own->kinds.count + 1, sizeof *part->kinds);
        for (size_t kind = 0; kind < own->kinds.count; kind++)
            part->kinds[kind] =
                block_kinds_find(&sum->result.kinds, place_kind(&adding->keys.results.items[i],
                                                                own->kinds.items[kind]));
        const uint32_t family = number_set_intern(&families, own->family);
        if (family >= parents.count)
            ARRAY_PUSH(&parents, i);
        else if (own->family != 0)
            add_inherited(adding, i, parents.items[family]);
    }
}

void scan_sum_init(struct scan_sum *sum, const scan_list *scans)
{
    *sum = (struct scan_sum){0};
    AUTO_FREE ARRAY(const struct scan_result *) results = {0};
    ARRAY_FOR_EACH(scan, scans) {
        if (number_set_intern(&sum->pids, (uint32_t)(*scan)->result.pid) == sum->parts.count) {
            ARRAY_PUSH(&sum->parts, (struct scan_part){*scan, NULL});
            ARRAY_PUSH(&results, &(*scan)->result);
        }
    }
    if (results.count == 0)
        return;
    const struct scan_result *first = results.items[0];
    sum->result = (struct scan_result){.pid = first->pid,
                                       .process_name = first->process_name,
                                       .more_processes = results.count - 1,
                                       .allocator = first->allocator,
                                       .snapshot = first->snapshot,
                                       .lacks_proof = true,
                                       .date = first->date,
                                       .has_contents = first->has_contents,
                                       .engine = first->engine};
    struct adding adding = {.sum = sum};
    row_keys_init(&adding.keys, results.items, results.count);
    for (enum scan_table table = 0; table < SCAN_TABLES; table++)
        sort_keys(&adding.keys, results.items, table);
    for (size_t i = 0; i < results.count; i++) {
        adding.result = results.items[i];
        adding.places = &adding.keys.results.items[i];
        add_part(&adding);
    }
    slack_settle(&sum->result.slack, sum->result.resident.free);
    block_kinds_settle(&sum->result.kinds);
    link_parts(&adding);
    row_keys_deinit(&adding.keys);
    string_set_deinit(&adding.warnings);
}

void scan_sum_at(struct scan_sum *sum, const stored_scans *scans, enum scan_moment moment,
                 int32_t pid)
{
    AUTO_FREE scan_list chosen = {0};
    ARRAY_FOR_EACH(scan, scans)
        if (!scan->failure && (is_closing_scan(scan) ? SCAN_AT_END : scan->moment) == moment &&
            (pid == 0 || scan->result.pid == pid))
            ARRAY_PUSH(&chosen, scan);
    scan_sum_init(sum, &chosen);
}

void scan_sum_deinit(struct scan_sum *sum)
{
    scan_result_deinit(&sum->result);
    number_set_deinit(&sum->pids);
    ARRAY_FREE_EACH(part, &sum->parts, free(part->kinds));
}
