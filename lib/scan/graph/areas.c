#include "scan/graph/areas.h"

#include "process/image/reader.h"
#include "scan/heap/common/threads.h"

#include <elf.h>
#include <unistd.h>

struct first_page {
    Elf64_Ehdr header;
    unsigned char rest[ARCH_SMALLEST_PAGE - sizeof(Elf64_Ehdr)];
};

/* From the first writable segment of the module that begins with this region, to the end of its
 * bss. It ends at 0 if that is unknown. */
static struct address_range module_data(const struct process_image *image,
                                        const struct image_region *region)
{
    struct first_page page;
    if ((!image_read(image, region->start, &page, sizeof page) &&
         pread(region->file->descriptor, &page, sizeof page, 0) != sizeof page) ||
        memcmp(page.header.e_ident, ELFMAG, SELFMAG) != 0)
        return (struct address_range){0};
    struct cursor table = cursor_over(&page, sizeof page);
    cursor_skip(&table, page.header.e_phoff);
    uint64_t low = UINT64_MAX;
    uint64_t writable = UINT64_MAX;
    uint64_t high = 0;
    for (unsigned i = 0; i < page.header.e_phnum && !table.overrun; i++) {
        Elf64_Phdr segment;
        cursor_read(&table, &segment, sizeof segment);
        if (segment.p_type == PT_LOAD) {
            low = MIN(low, align_down(segment.p_vaddr, ARCH_SMALLEST_PAGE));
            writable = segment.p_flags & PF_W ? MIN(writable, segment.p_vaddr) : writable;
            high = MAX(high, segment.p_vaddr + segment.p_memsz);
        }
    }
    if (high <= low)
        return (struct address_range){0};
    return (struct address_range){saturating_add(region->start, writable - low),
                                  saturating_add(region->start, align_up(high - low, WORD_SIZE))};
}

/* The kernel merges a bss with whatever is mapped after it, so only the file tells where it ends.
 * Before the data there may be a hole, aligned for larger pages, in which others map memory. */
static void add_modules(const struct process_image *image, area_array *areas)
{
    struct area module = {.kind = ROOT_MODULE, .thread = NO_THREAD};
    struct address_range data = {0};
    ARRAY_FOR_EACH(region, &image->regions) {
        bool is_inside = region->start < module.end && region->file == module.file;
        if (region->file && region->file_offset == 0 && !region->is_shared && !is_inside) {
            module.file = region->file;
            data = module_data(image, region);
            module.end = data.end;
        }
        if (region->start < module.end &&
            (region->file ? region->file == module.file : region->end > data.start))
            ARRAY_PUSH(areas, (struct area){region->start, MIN(region->end, module.end),
                                            ROOT_MODULE, NO_THREAD, module.file, false});
    }
}

static void add_thread(const struct process_image *image, uint32_t thread, area_array *areas)
{
    const struct thread_areas own = find_thread_areas(image, &image->threads.items[thread]);
    const struct area parts[] = {
        {own.stack.start, own.live_start, ROOT_STACK, thread, NULL, true},
        {own.live_start, own.stack.end, ROOT_STACK, thread, NULL, false},
        {own.tls.start, own.tls.end, ROOT_TLS, thread, NULL, false},
    };
    ARRAY_APPEND(areas, parts, COUNT_OF(parts));
}

static int compare_areas(const void *left, const void *right)
{
    const struct area *a = left;
    const struct area *b = right;
    return COMPARE(a->start, b->start) ?: COMPARE(a->end, b->end);
}

area_array find_areas(const struct process_image *image)
{
    area_array areas = {0};
    add_modules(image, &areas);
    for (uint32_t i = 0; i < image->threads.count; i++)
        add_thread(image, i, &areas);
    ARRAY_KEEP_IF(area, &areas, area->start < area->end);
    ARRAY_SORT(&areas, compare_areas);

    /* A program may put a thread's stack anywhere, even in another. The outer area then has it, and
     * is not dead. */
    struct area *outer = NULL;
    ARRAY_FOR_EACH(area, &areas) {
        if (outer && area->start < outer->end) {
            outer->is_dead = area->is_dead = false;
            area->start = MIN(outer->end, area->end);
        }
        if (area->start < area->end)
            outer = area;
    }
    ARRAY_KEEP_IF(area, &areas, area->start < area->end);
    return areas;
}
