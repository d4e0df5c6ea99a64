/* The notes of a core file: its threads, its name, and which files were mapped where. */
#pragma once

#include "process/image/image.h"

struct mapped_file {
    uint64_t start, end, offset;
    const struct image_file *file;
};

struct core_notes {
    ARRAY(struct mapped_file) mapped;
    uint64_t in_stack, in_vdso; /* an address in each, or 0 */
    bool is_damaged;
};

/* Reads one PT_NOTE segment, as far as it makes sense. */
void core_read_notes(struct cursor segment, struct process_image *image, struct core_notes *notes);
