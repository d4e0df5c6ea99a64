#include "heap/lineage.h"

static uint32_t find(const struct lineages *lineages, const struct block *block)
{
    if (block->size < LINEAGE_MIN_SIZE)
        return NO_ID;
    uint32_t hash = hash_number(block->position);
    TABLE_FOR_EACH_MATCH(id, &lineages->table, hash)
        if (lineages->list.items[id].position == block->position)
            return id;
    return NO_ID;
}

const struct history *lineages_find(const struct lineages *lineages, const struct block *block)
{
    uint32_t id = find(lineages, block);
    return id == NO_ID ? NULL : &lineages->list.items[id].sizes;
}

struct history lineages_take(struct lineages *lineages, const struct block *block)
{
    uint32_t id = find(lineages, block);
    if (id == NO_ID)
        return (struct history){0};
    struct history sizes = lineages->list.items[id].sizes;
    table_remove(&lineages->table, hash_number(block->position), id);

    uint32_t last = (uint32_t)--lineages->list.count;
    if (id != last) {
        struct lineage moved = lineages->list.items[last];
        table_remove(&lineages->table, hash_number(moved.position), last);
        table_insert(&lineages->table, hash_number(moved.position), id);
        lineages->list.items[id] = moved;
    }
    return sizes;
}

void lineages_put(struct lineages *lineages, const struct block *block, struct history sizes)
{
    if (sizes.points.count == 0)
        return;
    table_insert(&lineages->table, hash_number(block->position), (uint32_t)lineages->list.count);
    ARRAY_PUSH(&lineages->list, (struct lineage){block->position, sizes});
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
    ARRAY_FOR_EACH(lineage, &lineages->list)
        history_deinit(&lineage->sizes);
    ARRAY_FREE(&lineages->list);
    table_deinit(&lineages->table);
}
