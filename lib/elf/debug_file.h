/* The DWARF of a separate debug file. Distributions compress these, and inflating the C library's
 * with zlib, as libdw does, takes longer than reading most traces. So libdw is shown an image of
 * the file whose sections libdeflate has inflated, on all cores. */
#pragma once

#include <elfutils/libdw.h>

struct inflation;

struct debug_file {
    char *path; /* NULL if there is none */
    int descriptor;

    struct inflation *inflation; /* while it is unfinished */
    bool was_read;
    Dwarf *dwarf;
    Elf *elf;
    unsigned char *image;
    size_t image_size;
};

/* Begins that on another thread, for a file that will be wanted. It may be moved meanwhile. */
void debug_file_inflate_ahead(struct debug_file *file);
/* NULL if there is none, or it cannot be read. */
Dwarf *debug_file_dwarf(struct debug_file *file);
void debug_file_deinit(struct debug_file *file);
