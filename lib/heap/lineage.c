#include "heap/lineage.h"

static uint32_t find(const struct lineages *lineages, const struct block *block)
{
    return block->size < LINEAGE_MIN_SIZE ? NO_ID
                                          : number_set_find(&lineages->positions, block->position);
}

const struct history *lineages_find(const struct lineages *lineages, const struct block *block)
{
    uint32_t id = find(lineages, block);
    return id == NO_ID ? NULL : &lineages->sizes.items[id];
}

struct history lineages_take(struct lineages *lineages, const struct block *block)
{
    uint32_t id = find(lineages, block);
    if (id == NO_ID)
        return (struct history){0};
    struct history sizes = lineages->sizes.items[id];
    number_set_remove(&lineages->positions, id);
    ARRAY_REMOVE_UNORDERED(&lineages->sizes, id);
    return sizes;
}

void lineages_put(struct lineages *lineages, const struct block *block, struct history sizes)
{
    if (sizes.points.count == 0)
        return;
    number_set_add(&lineages->positions, block->position);
    ARRAY_PUSH(&lineages->sizes, sizes);
}

static void record_size(struct history *sizes, const struct block *block)
{
    history_record(sizes, LINEAGE_POINTS, block->time, (struct holding){block->size, 1});
}

void lineages_resize(struct lineages *lineages, const struct block *old, const struct block *block)
{
    struct history sizes = lineages_take(lineages, old);
    bool is_new = sizes.points.count == 0;
    if (block->size < LINEAGE_MIN_SIZE || (is_new && block->size <= old->size)) {
        history_deinit(&sizes);
        return;
    }
    if (is_new)
        record_size(&sizes, old);
    record_size(&sizes, block);
    lineages_put(lineages, block, sizes);
}

void lineages_deinit(struct lineages *lineages)
{
    ARRAY_FREE_EACH(sizes, &lineages->sizes, history_deinit(sizes));
    number_set_deinit(&lineages->positions);
}
