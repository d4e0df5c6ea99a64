#include "scan/graph/visit.h"

#define LEAST_SORTED 4096

static void sort_blocks(block_list *list, uint32_t total)
{
    const size_t masks = total / 64 + 1;
    if (!list->items || list->count < MAX(LEAST_SORTED, masks / 4))
        return;
    AUTO_FREE uint64_t *bits = must_alloc(masks, sizeof *bits);
    ARRAY_FOR_EACH(block, list)
        bits[*block / 64] |= UINT64_C(1) << *block % 64;
    uint32_t *block = list->items;
    for (uint32_t i = 0; i < masks; i++)
        for (uint64_t left = bits[i]; left; left &= left - 1)
            *block++ = i * 64 + (uint32_t)__builtin_ctzll(left);
}

void take_up_blocks(const struct heap_graph *graph, block_list *found, block_list *at_hand)
{
    const block_list done = *at_hand;
    *at_hand = *found;
    *found = (block_list){done.items, 0, done.capacity};
    sort_blocks(at_hand, graph->count);
}

void visits_deinit(struct visits *visits)
{
    ARRAY_FREE(&visits->pending);
    ARRAY_FREE(&visits->at_hand);
}
