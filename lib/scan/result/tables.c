#include "scan/result/tables.h"

static void add_groups(struct outline *outline, const struct block_types *types,
                       struct scan_result *result)
{
    CLEANUP(string_set_deinit) struct string_set keys = {0};
    ARRAY_FOR_EACH(edge, &outline->edges) {
        const struct block_type *type = &types->list.items[edge->type];
        uint64_t key[] = {edge->size, (uintptr_t)type->name, type->source};
        edge->group = string_set_intern(&keys, key, sizeof key);
        if (edge->group == result->groups.count)
            ARRAY_PUSH(&result->groups,
                       (struct scan_group){edge->size, scan_result_keep(result, type->name),
                                           type->source, .holder = NO_ID});
    }
}

static void add_amounts(const struct outline *outline, struct scan_result *result)
{
    ARRAY_FOR_EACH(edge, &outline->edges) {
        struct heap_amount amount = edge_amount(edge);
        struct scan_group *group = &result->groups.items[edge->group];
        const struct outline_node *root = edge_root(outline, edge);
        heap_amount_add(&result->in_use, amount);
        heap_amount_add(&group->all, amount);
        if (root->is_lost) {
            heap_amount_add(&result->lost, amount);
            heap_amount_add(&group->lost, amount);
            heap_amount_add(&result->losses.items[root->owner].amount, amount);
        } else {
            heap_amount_add(&result->holders.items[root->owner].amount, amount);
        }
    }
    scan_result_fit_resident(result);
}

static int compare_groups(const void *left, const void *right)
{
    const struct scan_group *a = left;
    const struct scan_group *b = right;
    return COMPARE(b->all.bytes, a->all.bytes)
               ?: COMPARE(a->size, b->size) ?: strcmp(a->type ?: "", b->type ?: "");
}

static int compare_holders(const void *left, const void *right)
{
    const struct scan_holder *a = left;
    const struct scan_holder *b = right;
    return COMPARE(b->amount.bytes, a->amount.bytes) ?: COMPARE(b->amount.blocks > 0, a->amount.blocks > 0) ?: strcmp(a->name, b->name);
}

static int compare_losses(const void *left, const void *right)
{
    const struct scan_loss *a = left;
    const struct scan_loss *b = right;
    return COMPARE(b->amount.bytes, a->amount.bytes) ?: COMPARE(b->structures, a->structures);
}

struct sorting {
    const char *items;
    size_t item_size;
    int (*compare)(const void *, const void *);
};

static int compare_indexes(const void *left, const void *right, void *context)
{
    const struct sorting *sorting = context;
    uint32_t a = *(const uint32_t *)left;
    uint32_t b = *(const uint32_t *)right;
    return sorting->compare(sorting->items + a * sorting->item_size,
                            sorting->items + b * sorting->item_size)
               ?: COMPARE(a, b);
}

/* Returns where each item went. */
static uint32_t *sort_and_track(void *items, size_t count, size_t item_size,
                                int (*compare)(const void *, const void *))
{
    uint32_t *places = must_alloc(count + 1, sizeof *places);
    if (count == 0)
        return places;
    AUTO_FREE char *unsorted =
        memcpy(must_resize(NULL, count, item_size), items, count * item_size);
    AUTO_FREE uint32_t *order = must_alloc(count, sizeof *order);
    for (uint32_t i = 0; i < count; i++)
        order[i] = i;
    qsort_r(order, count, sizeof *order, compare_indexes,
            &(struct sorting){unsorted, item_size, compare});
    for (uint32_t i = 0; i < count; i++) {
        memcpy((char *)items + i * item_size, unsorted + order[i] * item_size, item_size);
        places[order[i]] = i;
    }
    return places;
}

#define SORT_AND_TRACK(array, compare) \
    sort_and_track((array)->items, (array)->count, ARRAY_ITEM_SIZE(array), compare)

static void sort_tables(struct outline *outline, struct scan_result *result)
{
    AUTO_FREE uint32_t *groups = SORT_AND_TRACK(&result->groups, compare_groups);
    AUTO_FREE uint32_t *holders = SORT_AND_TRACK(&result->holders, compare_holders);
    AUTO_FREE uint32_t *losses = SORT_AND_TRACK(&result->losses, compare_losses);
    ARRAY_FOR_EACH(edge, &outline->edges)
        edge->group = groups[edge->group];
    ARRAY_FOR_EACH(node, &outline->nodes)
        if (node->parent == NO_ID)
            node->owner = node->is_lost ? losses[node->owner] : holders[node->owner];
    /* A holder may have lost all its blocks to others. Those are now the last. */
    while (result->holders.count > 0 && ARRAY_LAST(&result->holders)->amount.blocks == 0)
        result->holders.count--;
    ARRAY_FOR_EACH(node, &outline->nodes)
        if (node->parent == NO_ID && !node->is_lost && node->owner >= result->holders.count)
            node->owner = NO_ID;
}

static struct block_kind kind_of_edge(const struct outline *outline,
                                      const struct outline_edge *edge)
{
    const struct outline_node *root = edge_root(outline, edge);
    return (struct block_kind){edge->group, root->owner, root->is_lost, .blocks = edge->blocks,
                               .older = edge->blocks};
}

static void add_kinds(struct outline *outline, struct scan_result *result)
{
    ARRAY_FOR_EACH(edge, &outline->edges)
        ARRAY_PUSH(&result->kinds, kind_of_edge(outline, edge));
    block_kinds_settle(&result->kinds);
    ARRAY_FOR_EACH(edge, &outline->edges)
        edge->kind = block_kinds_find(&result->kinds, kind_of_edge(outline, edge));

    AUTO_FREE uint64_t *most = must_alloc(result->groups.count + 1, sizeof *most);
    ARRAY_FOR_EACH(kind, &result->kinds) {
        if (!kind->is_lost && kind->blocks > most[kind->group]) {
            most[kind->group] = kind->blocks;
            result->groups.items[kind->group].holder = kind->owner;
        }
    }
}

void fill_tables(struct outline *outline, const struct block_types *types,
                 struct scan_result *result)
{
    add_groups(outline, types, result);
    add_amounts(outline, result);
    sort_tables(outline, result);
    add_kinds(outline, result);
}
