#include "scan/result/pins.h"

static void add_kind(const struct scan_result *result, const struct block_kind *kind,
                     struct owners_pins *pins)
{
    const uint64_t size = result->groups.items[kind->group].size;
    pins->kind = kind->pinned > pins->kind->pinned ? kind : pins->kind;
    pins->pinned += kind->pinned;
    pins->blocks.group = pins->kind->group;
    pins->blocks.min_size = MIN(pins->blocks.min_size, size);
    pins->blocks.max_size = MAX(pins->blocks.max_size, size);
    heap_amount_add(&pins->blocks.amount, (struct heap_amount){kind->pins, kind->pins * size, 0});
}

static int compare_pins(const void *left, const void *right)
{
    const struct owners_pins *a = left;
    const struct owners_pins *b = right;
    return COMPARE(b->pinned, a->pinned) ?: COMPARE(a->kind, b->kind);
}

pin_list list_pins(const struct scan_result *result)
{
    pin_list list = {0};
    ARRAY_FOR_EACH(kind, &result->kinds) {
        if (kind->pinned == 0)
            continue;
        const struct block_kind *last = list.count > 0 ? ARRAY_LAST(&list)->kind : NULL;
        if (!last || last->owner != kind->owner || last->is_lost != kind->is_lost)
            ARRAY_PUSH(&list, (struct owners_pins){kind, .blocks.min_size = UINT64_MAX});
        add_kind(result, kind, ARRAY_LAST(&list));
    }
    ARRAY_SORT(&list, compare_pins);
    return list;
}
