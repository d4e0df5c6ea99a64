#include "scan/graph/roots.h"

#include "process/image/reader.h"

#define LONGEST_DEAD_ROOT (16 * KIB) /* each is searched again whenever more of it is revived */

struct finder {
    const struct process_image *image;
    const struct heap_layout *layout;
    root_array *roots;
};

/* gcore keeps a module's instructions, and now and then eight bytes of those look like a pointer.
 */
static bool is_code_in_core(const struct process_image *image, const struct area *area,
                            uint64_t address)
{
    const struct image_region *region =
        image_is_core(image) && area->kind == ROOT_MODULE ? image_region_at(image, address) : NULL;
    return region && region->is_executable && !region->is_writable;
}

static void add_memory(struct finder *finder, const struct area *area, uint64_t start, uint64_t end)
{
    FOR_EACH_STRETCH(part, finder->image, start, end) {
        if (is_code_in_core(finder->image, area, part.start))
            continue;
        if (area->is_dead)
            part.end = MIN(part.end, part.start + LONGEST_DEAD_ROOT);
        const uint64_t count = (part.end - part.start) / WORD_SIZE;
        ARRAY_PUSH(finder->roots,
                   (struct root){area->kind, area->thread, area->file, NULL, part.start, count,
                                 NULL, NULL, area->is_dead, area->is_dead ? count : 0});
    }
}

/* A word that a block only begins or ends in stays a root. */
static void add_between_blocks(struct finder *finder, const struct area *area, uint64_t start,
                               uint64_t end)
{
    const struct block_table *table = &finder->layout->blocks;
    const uint32_t below = blocks_count_below(table, start);
    for (uint32_t i = below - (below > 0); i < table->list.count; i++) {
        const struct scan_block block = block_at(table, i);
        if (block.start >= end)
            break;
        add_memory(finder, area, start, align_up(block.start, WORD_SIZE));
        start = MAX(start, align_down(block_end(block), WORD_SIZE));
    }
    add_memory(finder, area, start, end);
}

static void add_area(struct finder *finder, const struct area *area)
{
    const range_array *claimed = &finder->layout->claimed;
    uint64_t start = area->start;
    for (size_t i = ARRAY_COUNT_UP_TO(claimed, end, start);
         i < claimed->count && claimed->items[i].start < area->end; i++) {
        add_between_blocks(finder, area, start, claimed->items[i].start);
        start = claimed->items[i].end;
    }
    add_between_blocks(finder, area, start, area->end);
}

static void add_all_memory(struct finder *finder)
{
    AUTO_FREE area_array areas = find_areas(finder->image);
    struct area other = {.kind = ROOT_OTHER, .thread = NO_THREAD};
    ARRAY_FOR_EACH(area, &areas) {
        other.end = area->start;
        add_area(finder, &other);
        add_area(finder, area);
        other.start = area->end;
    }
    other.end = UINT64_MAX;
    add_area(finder, &other);
}

void find_roots(const struct process_image *image, const struct heap_layout *layout,
                const struct objects *objects, root_array *roots)
{
    *roots = (root_array){0};
    add_all_memory(&(struct finder){image, layout, roots});
    for (uint32_t i = 0; i < image->threads.count; i++) {
        const word_array *registers = &image->threads.items[i].registers;
        ARRAY_PUSH(roots, (struct root){ROOT_REGISTERS, i, .count = registers->count,
                                        .words = registers->items});
    }
    ARRAY_FOR_EACH(word, &image->kernel_words)
        ARRAY_PUSH(roots, (struct root){ROOT_KERNEL, NO_THREAD, .keeper = word->keeper, .count = 1,
                                        .words = &word->value});
    ARRAY_FOR_EACH(place, &objects->places)
        ARRAY_PUSH(roots, (struct root){place->kind, NO_THREAD, .count = place->values.count,
                                        .words = place->values.items, .place = place});
}
