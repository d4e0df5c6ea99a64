#include "scan/graph/residency.h"

#include "scan/graph/areas.h"
#include "scan/heap/reader.h"

/* The bytes of the blocks in an extent, each with `header` bytes before it. */
static uint64_t bytes_of_blocks(const struct block_table *table, struct address_range extent,
                                uint64_t header)
{
    uint64_t sum = 0;
    const uint32_t below = blocks_count_below(table, extent.start);
    for (uint32_t i = below - (below > 0); i < table->list.count; i++) {
        const struct scan_block *block = &table->list.items[i];
        const uint64_t start = MAX(block->start - header, extent.start);
        if (start >= extent.end)
            break;
        sum += MAX(start, MIN(block_end(block), extent.end)) - start;
    }
    return sum;
}

/* Takes as much as is left. Pages that were only read are in an extent, but not resident. */
static uint64_t take(uint64_t *left, uint64_t wanted)
{
    uint64_t taken = MIN(*left, wanted);
    *left -= taken;
    return taken;
}

static void add_region(const struct image_region *region, const struct heap_layout *layout,
                       const range_array *stacks, struct residency *sum)
{
    uint64_t in_use = 0;
    uint64_t claimed = 0;
    uint64_t in_stacks = 0;
    ARRAY_FOR_EACH(extent, &region->extents) {
        in_use += bytes_of_blocks(&layout->blocks, *extent, layout->allocator ? WORD_SIZE : 0);
        claimed += ranges_overlap(&layout->claimed, extent->start, extent->end);
        in_stacks += ranges_overlap(stacks, extent->start, extent->end);
    }
    uint64_t left = region->resident;
    sum->in_use += take(&left, in_use);
    if (region->file && in_use == 0) {
        sum->files += left;
        return;
    }
    sum->free += take(&left, claimed - MIN(claimed, in_use));
    sum->stacks += take(&left, in_stacks);
    sum->other += left;
}

struct residency measure_residency(const struct process_image *image,
                                   const struct heap_layout *layout)
{
    AUTO_FREE area_array areas = find_areas(image);
    AUTO_FREE range_array stacks = {0};
    ARRAY_FOR_EACH(area, &areas)
        if (area->kind != ROOT_MODULE)
            ARRAY_PUSH(&stacks, (struct address_range){area->start, area->end});
    struct residency sum = {0};
    ARRAY_FOR_EACH(region, &image->regions)
        add_region(region, layout, &stacks, &sum);
    return sum;
}
