/* Roots are where a search for pointers starts: registers, what the kernel keeps, and all memory
 * that is not the allocator's. */
#pragma once

#include "scan/graph/areas.h"

struct root {
    enum root_kind kind;
    uint32_t thread;               /* an index into the image's threads, or NO_THREAD */
    const struct image_file *file; /* for ROOT_MODULE, also in its bss; else NULL */
    const char *keeper;            /* for ROOT_KERNEL: "epoll" and so on */
    uint64_t start;                /* the address of words[0]; 0 for registers and the kernel */
    const uint64_t *words;
    size_t count;
    bool is_dead; /* the end of a stack: no root, unless a saved stack pointer leads there */
};

/* Sorted by kind, then by address. One stack or module may be several roots. */
typedef ARRAY(struct root) root_array;

/* The roots point into the image and the layout. */
void find_roots(const struct process_image *image, const struct heap_layout *layout,
                root_array *roots);
