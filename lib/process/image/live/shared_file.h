/* The pages of a shared mapping that the process has not mapped in: it inherited them by fork, or
 * the kernel has paged them out. They are read from the file behind the mapping, since reading them
 * through the process would charge it with them, and with a page for each hole. */
#pragma once

#include "process/image/live/pagemap.h"

/* -1 if it cannot be opened. `stored` is set to how many bytes it may have for the region. */
int open_shared_file(int32_t tid, const struct image_region *region, uint64_t *stored);

/* The pieces from `first` on are the region's. Adds those between them that the file has. */
void add_pieces_of_file(int file, const struct process_image *image, uint32_t region, size_t first,
                        piece_array *pieces);
