#include "scan/objects/python/pools.h"

#include "scan/heap/common/slabs.h"

struct arena {
    uint32_t index;
    struct address_range pages;
    uint64_t empty; /* the resident bytes of its pools that have no block */
};

static void add_pool(struct slab_walk *walk, struct address_range pages,
                     const struct pool_header *header, uint32_t size)
{
    const uint64_t first = pages.start + sizeof *header;
    struct slab *slab = slabs_add(walk, (struct slab){pages, first, size, pages.start,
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

static void close_arena(struct heap_layout *layout, const struct arena *arena)
{
    layout->free_bytes += arena->empty;
    layout->slack.pinned += arena->empty;
    layout->slack.cures[CURE_MOVE_PINS].bytes += arena->empty;
    heap_layout_add_pinning(layout, arena->pages, arena->empty);
}

enum walk_outcome walk_pools(const struct walk_request *request, const struct python_layout *python,
                             struct heap_layout *layout)
{
    const struct process_image *image = request->image;
    CLEANUP(slab_walk_deinit) struct slab_walk walk;
    slab_walk_init(&walk, image, layout, sizeof(struct pool_header));
    struct arena arena = {0};
    AUTO_FREE range_array rest = image_mappings(image);
    ranges_subtract(&rest, request->taken);
    FOR_EACH_ALIGNED(at, image, python->pool_size) {
        const struct address_range pages = {at, at + python->pool_size};
        struct pool_header header;
        if (ranges_end_around(&rest, at) < pages.end)
            continue;
        read_bytes(&walk.reader, at, &header, sizeof header);
        const uint32_t size = pool_block_size(python, &header);
        if (size == 0)
            continue;
        if (header.arena != arena.index || at != arena.pages.end) {
            close_arena(layout, &arena);
            arena = (struct arena){header.arena, pages, 0};
        }
        arena.pages.end = pages.end;
        if (header.used > 0) {
            add_pool(&walk, pages, &header, size);
        } else {
            arena.empty += bytes_read_in(image, pages);
            ranges_extend(&walk.books, pages);
        }
    }
    close_arena(layout, &arena);
    slabs_sort(&walk);
    slabs_finish(&walk, NULL);
    return layout->claimed.count > 0 ? WALK_DONE : WALK_UNUSED;
}
