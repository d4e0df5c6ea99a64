#include "scan/heap/layout.h"

#include "base/io/room.h"

#define LEAST_PINNED 128    /* so the list is small beside what it describes */
#define ITEMS_FOR_LOOK 4096 /* at the memory that is left */

static bool may_double(size_t count, size_t item_size)
{
    return count % ITEMS_FOR_LOOK != ITEMS_FOR_LOOK - 1 || memory_room() > 2 * count * item_size;
}

bool heap_layout_has_room(struct heap_layout *layout, size_t count, size_t item_size)
{
    if (!layout->lacks_room && !may_double(count, item_size)) {
        layout->lacks_room = layout->is_partial = layout->is_in_doubt = true;
        warnings_add(&layout->warnings,
                     "there is too little memory left to list all of %s's heap; run perf-leak "
                     "outside the control group, or raise the limit",
                     layout->allocator);
    }
    return !layout->lacks_room;
}

void heap_layout_add_pinning(struct heap_layout *layout, struct address_range pins, uint64_t bytes)
{
    if (bytes < LEAST_PINNED || layout->omits_pinnings)
        return;
    layout->omits_pinnings = !may_double(layout->pinnings.count, 2 * sizeof(struct pinning));
    ARRAY_PUSH(&layout->pinnings,
               (struct pinning){pins.start, (uint32_t)MIN(pins.end - pins.start, UINT32_MAX),
                                (float)bytes});
}

#define APPEND_ALL(array, other) ARRAY_APPEND(array, (other)->items, (other)->count)

void heap_layout_join(struct heap_layout *layout, struct heap_layout *other)
{
    ARRAY_FOR_EACH(range, &other->claimed) {
        if (ranges_overlap(&layout->claimed, range->start, range->end) > 0) {
            warnings_add(&layout->warnings,
                         "%s's memory overlaps another allocator's, so no block is proven lost",
                         other->allocator);
            layout->is_partial = layout->is_in_doubt = true;
            break;
        }
    }
    blocks_join(&layout->blocks, &other->blocks);
    APPEND_ALL(&layout->claimed, &other->claimed);
    APPEND_ALL(&layout->in_transit, &other->in_transit);
    APPEND_ALL(&layout->pinnings, &other->pinnings);
    ranges_merge(&layout->claimed);
    layout->has_inner_starts |= other->has_inner_starts;
    layout->arenas += other->arenas;
    layout->free_bytes += other->free_bytes;
    slack_add(&layout->slack, &other->slack);
    layout->is_partial |= other->is_partial;
    layout->is_in_doubt |= other->is_in_doubt;
    warnings_add_all(&layout->warnings, &other->warnings);
    heap_layout_deinit(other);
}

void heap_layout_deinit(struct heap_layout *layout)
{
    blocks_deinit(&layout->blocks);
    ARRAY_FREE(&layout->claimed);
    ARRAY_FREE(&layout->in_transit);
    ARRAY_FREE(&layout->slack.places);
    ARRAY_FREE(&layout->pinnings);
    warnings_deinit(&layout->warnings);
    *layout = (struct heap_layout){0};
}
