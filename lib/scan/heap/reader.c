#include "scan/heap/reader.h"

static struct stretch stretch_of(const struct image_region *region, uint64_t start, uint64_t end)
{
    return (struct stretch){start, end, (const void *)(region->bytes + (start - region->start))};
}

bool next_stretch(const struct process_image *image, uint64_t end, struct stretch *stretch)
{
    const uint64_t start = align_up(stretch->end, WORD_SIZE);
    end = align_down(end, WORD_SIZE);
    if (stretch->end >= end || start >= end)
        return false;
    for (size_t i = ARRAY_COUNT_UP_TO(&image->regions, end, start);
         i < image->regions.count && image->regions.items[i].start < end; i++) {
        const struct image_region *region = &image->regions.items[i];
        size_t passed = ARRAY_COUNT_UP_TO(&region->extents, end, start);
        if (passed == region->extents.count)
            continue;
        const struct address_range *extent = &region->extents.items[passed];
        if (extent->start >= end)
            return false;
        *stretch = stretch_of(region, MAX(start, extent->start), MIN(end, extent->end));
        return true;
    }
    return false;
}

bool reader_seek(struct word_reader *reader, uint64_t address)
{
    const struct image_region *region = image_region_at(reader->image, address);
    size_t before = region ? ARRAY_COUNT_UP_TO(&region->extents, start, address) : 0;
    if (before == 0 || address >= region->extents.items[before - 1].end)
        return false;
    const struct address_range *extent = &region->extents.items[before - 1];
    reader->window = stretch_of(region, extent->start, extent->end);
    return true;
}
