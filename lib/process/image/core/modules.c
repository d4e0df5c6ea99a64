#include "process/image/core/modules.h"

#include "base/io/file.h"
#include "elf/elf_file.h"
#include "process/image/reader.h"

#include <unistd.h>

#define MAX_SEGMENTS 32

static struct build_id find_build_id(struct cursor page, const Elf64_Phdr *segment)
{
    cursor_skip(&page, segment->p_offset);
    struct cursor notes = cursor_slice(&page, segment->p_filesz);
    for (struct elf_note note; elf_take_note(&notes, &note);)
        if (note.type == NT_GNU_BUILD_ID && span_equals(note.owner, "GNU"))
            return build_id_from(note.body.at, cursor_left(&note.body));
    return (struct build_id){0};
}

static void mark_code(struct process_image *image, const struct image_file *file, uint64_t address)
{
    struct image_region *region = (struct image_region *)image_region_at(image, address);
    if (region && region->file == file && region->extents.count == 0)
        region->is_executable = true;
}

static void read_first_page(struct process_image *image, const struct image_region *region,
                            struct cursor page)
{
    struct image_file *file = (struct image_file *)region->file;
    struct cursor table = page;
    Elf64_Ehdr header;
    cursor_read(&table, &header, sizeof header);
    if (memcmp(header.e_ident, ELFMAG, SELFMAG) != 0)
        return;
    table = page;
    cursor_skip(&table, header.e_phoff);
    uint64_t bias = region->start;
    for (unsigned i = 0; i < MIN(header.e_phnum, MAX_SEGMENTS); i++) {
        Elf64_Phdr segment;
        cursor_read(&table, &segment, sizeof segment);
        if (segment.p_type == PT_NOTE && file->build_id.size == 0)
            file->build_id = find_build_id(page, &segment);
        if (segment.p_type == PT_LOAD && segment.p_offset == 0)
            bias = region->start - segment.p_vaddr;
        if (segment.p_type == PT_LOAD && segment.p_flags & PF_X)
            mark_code(image, file, bias + segment.p_vaddr);
    }
}

static void open_if_same(struct image_file *file)
{
    file->descriptor = open_regular_file(file->path);
    struct build_id found = file_build_id(file->descriptor);
    if (file->descriptor >= 0 && !build_id_equal(&found, &file->build_id)) {
        close(file->descriptor);
        file->descriptor = -1;
    }
}

void core_identify_modules(struct process_image *image)
{
    ARRAY_FOR_EACH(region, &image->regions) {
        unsigned char page[PAGE];
        if (region->file && region->file_offset == 0 &&
            ranges_hold(&region->extents, region->start) &&
            image_read(image, region->start, page, sizeof page))
            read_first_page(image, region, cursor_over(page, sizeof page));
    }
    ARRAY_FOR_EACH(file, &image->files)
        if ((*file)->build_id.size > 0)
            open_if_same(*file);
}
