#include "scan/objects/python/pools.h"

#include "scan/heap/common/slabs.h"

struct arena {
    uint32_t index;
    uint64_t start, end;
    uint64_t empty;  /* the resident bytes of its pools that have no block */
    uint64_t pinned; /* what is free in the others */
};

typedef ARRAY(struct arena) arena_list;

static void add_pool(struct slab_walk *walk, struct address_range pages,
                     const struct python_pool *header, uint32_t size)
{
    const uint64_t first = pages.start + sizeof *header;
    struct slab *slab =
        slabs_add(walk, (struct slab){pages, first, size, pages.start,
                                      .count = (uint32_t)(pages.end - first) / size});
    if (!slab)
        return;
    for (uint32_t slot = (header->untouched - (uint32_t)sizeof *header) / size; slot < slab->count;
         slot++)
        slab_set_free(walk, slab, slot);
    slab_check(walk, slab,
               slab_take_list(walk, slab, header->free_list) &&
                   slab->free + header->used == slab->count);
}

static bool move_to_arena(const arena_list *arenas, const struct pinning *pinning)
{
    const size_t before = ARRAY_COUNT_UP_TO(arenas, start, pinning->start);
    if (before == 0 || pinning->start >= arenas->items[before - 1].end)
        return false;
    arenas->items[before - 1].pinned += (uint64_t)pinning->bytes;
    return true;
}

/* In one that has empty pools, all its blocks are the pins. */
static void add_arenas(struct heap_layout *layout, arena_list *arenas)
{
    ARRAY_KEEP_IF(arena, arenas, arena->empty > 0);
    ARRAY_KEEP_IF(pinning, &layout->pinnings, !move_to_arena(arenas, pinning));
    ARRAY_FOR_EACH(arena, arenas) {
        layout->free_bytes += arena->empty;
        layout->slack.pinned += arena->empty;
        layout->slack.cures[CURE_MOVE_PINS].bytes += arena->empty;
        heap_layout_add_pinning(layout, (struct address_range){arena->start, arena->end},
                                arena->pinned + arena->empty);
    }
}

enum walk_outcome walk_pools(const struct walk_request *request, const struct python_layout *python,
                             struct heap_layout *layout)
{
    const struct process_image *image = request->image;
    CLEANUP(slab_walk_deinit) struct slab_walk walk;
    slab_walk_init(&walk, image, layout, sizeof(struct python_pool));
    AUTO_FREE arena_list arenas = {0};
    AUTO_FREE range_array rest = image_mappings(image);
    ranges_subtract(&rest, request->taken);
    FOR_EACH_ALIGNED(at, image, python->pool_size) {
        const struct address_range pages = {at, at + python->pool_size};
        struct python_pool header;
        if (ranges_end_around(&rest, at) < pages.end)
            continue;
        read_bytes(&walk.reader, at, &header, sizeof header);
        const uint32_t size = pool_block_size(python, &header);
        if (size == 0)
            continue;
        if (arenas.count == 0 || header.arena != ARRAY_LAST(&arenas)->index ||
            at != ARRAY_LAST(&arenas)->end)
            ARRAY_PUSH(&arenas, (struct arena){header.arena, .start = at});
        ARRAY_LAST(&arenas)->end = pages.end;
        if (header.used > 0) {
            add_pool(&walk, pages, &header, size);
        } else {
            ARRAY_LAST(&arenas)->empty += bytes_read_in(image, pages);
            ranges_extend(&walk.books, pages);
        }
    }
    slabs_sort(&walk);
    slabs_finish(&walk, NULL);
    add_arenas(layout, &arenas);
    return layout->claimed.count > 0 ? WALK_DONE : WALK_UNUSED;
}
