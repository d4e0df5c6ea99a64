#include "process/image/live/shared_file.h"

#include "process/proc.h"

#include <inttypes.h>
#include <sys/stat.h>
#include <unistd.h>

#define STAT_BLOCK 512

/* Opening it would send the holder of the lease a signal. */
static bool is_leased(uint64_t inode)
{
    AUTO_FREE char *locks = read_kernel_file("/proc/locks");
    AUTO_FREE char *file = must_format(":%" PRIu64 " ", inode);
    for (struct span lines = span_of(locks); !span_is_empty(lines);) {
        struct span line = span_take_until(&lines, '\n');
        if (span_find(line, "LEASE") && span_find(line, file))
            return true;
    }
    return false;
}

int open_shared_file(int32_t tid, const struct image_region *region, uint64_t *stored)
{
    const struct proc_mapping mapping = {.start = region->start,
                                         .end = region->end,
                                         .inode = region->file->inode,
                                         .path = region->file->path};
    /* Memory without a name can have no lease, and listing the locks is slow. */
    const bool has_name = !span_ends_with(span_of(mapping.path), " (deleted)");
    int file = has_name && is_leased(mapping.inode) ? -1 : proc_open_mapped(tid, &mapping);
    struct stat status;
    *stored = fstat(file, &status) == 0
                  ? MIN((uint64_t)status.st_blocks * STAT_BLOCK, region->end - region->start)
                  : 0;
    return file;
}

/* Adds what the file has in a gap of that region. */
static void add_gap(int file, const struct process_image *image, uint32_t index,
                    struct address_range gap, piece_array *pieces)
{
    const struct image_region *region = &image->regions.items[index];
    const uint64_t base = region->start - region->file_offset;
    for (struct address_range pages = {.end = gap.start}; pages.end < gap.end;) {
        off_t data = lseek(file, (off_t)(pages.end - base), SEEK_DATA);
        off_t hole = data >= 0 ? lseek(file, data, SEEK_HOLE) : -1;
        if (hole <= data || base + (uint64_t)data >= gap.end)
            return;
        pages.start = align_down(base + (uint64_t)data, image->page_size);
        pages.end = MIN(align_up(base + (uint64_t)hole, image->page_size), gap.end);
        pieces_add(pieces, pages, index, PIECE_IS_IN_FILE);
    }
}

void add_pieces_of_file(int file, const struct process_image *image, uint32_t region, size_t first,
                        piece_array *pieces)
{
    AUTO_FREE piece_array mapped = {0};
    ARRAY_APPEND(&mapped, pieces->items + first, pieces->count - first);
    pieces->count = first;
    uint64_t start = image->regions.items[region].start;
    ARRAY_FOR_EACH(piece, &mapped) {
        add_gap(file, image, region, (struct address_range){start, piece->start}, pieces);
        ARRAY_PUSH(pieces, *piece);
        start = piece->start + piece->size;
    }
    add_gap(file, image, region, (struct address_range){start, image->regions.items[region].end},
            pieces);
}
