#include "process/image/reader.h"

bool next_stretch(const struct process_image *image, uint64_t end, struct address_range *stretch)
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
        *stretch = (struct address_range){MAX(start, extent->start), MIN(end, extent->end)};
        return true;
    }
    return false;
}

uint64_t bytes_read_in(const struct process_image *image, struct address_range range)
{
    uint64_t bytes = 0;
    FOR_EACH_STRETCH(part, image, range.start, range.end)
        bytes += part.end - part.start;
    return bytes;
}

uint64_t bytes_read_in_ranges(const struct process_image *image, const range_array *ranges)
{
    uint64_t bytes = 0;
    ARRAY_FOR_EACH(range, ranges)
        bytes += bytes_read_in(image, *range);
    return bytes;
}

/* Returns whether the page is known. Reading any but a written one could charge the process with
 * it.
 */
static bool fetch_page(const struct process_image *image, struct image_page *page)
{
    const struct image_region *region = image_region_at(image, page->start);
    if (!region || !ranges_hold(&region->extents, page->start))
        return region && region->rest == REST_ZEROS;
    if (region->is_shared || !image_read_source(image, page->start, page->words, PAGE)) {
        memset(page->words, 0, sizeof page->words);
        return false;
    }
    for (size_t i = 0; i < PAGE_WORDS; i++) {
        page->kept[page->count] = (uint16_t)i;
        page->count += page->words[i] != 0;
    }
    return true;
}

void reader_load(struct word_reader *reader, uint64_t start)
{
    const struct process_image *image = reader->image;
    struct image_page *page = &reader->pages[start / PAGE % 2];
    const size_t before = ARRAY_COUNT_UP_TO(&image->parts, start, start);
    const struct image_part *part = before > 0 ? &image->parts.items[before - 1] : NULL;
    const bool is_in_part = part && start - part->start < part->size;
    if (is_in_part && part->bytes)
        unpack_page(part, start, page);
    else
        *page = (struct image_page){.start = start};
    reader->is_known[start / PAGE % 2] = is_in_part ? part->bytes != NULL : fetch_page(image, page);
}

bool read_bytes(struct word_reader *reader, uint64_t address, void *into, size_t size)
{
    for (size_t done = 0, part; done < size; done += part) {
        const uint64_t at = address + done;
        const struct image_page *page = reader_page(reader, at);
        part = MIN(size - done, PAGE - at % PAGE);
        if (!reader->is_known[at / PAGE % 2]) {
            memset(into, 0, size);
            return false;
        }
        memcpy((char *)into + done, (const char *)page->words + at % PAGE, part);
    }
    return true;
}

bool read_known_word(struct word_reader *reader, uint64_t address, uint64_t *word)
{
    return read_bytes(reader, address, word, sizeof *word);
}

struct process_image image_as_in_source(const struct process_image *image)
{
    struct process_image view = *image;
    view.parts.count = image->is_whole ? image->parts.count : 0;
    return view;
}
