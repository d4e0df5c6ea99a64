/* Roots are where a search for pointers starts: registers, what the kernel keeps, and all memory
 * that is not the allocator's, save the dead ends of stacks. */
#pragma once

#include "scan/heap/layout.h"

/* In the order in which they are followed, so a block's holder is of the first kind that leads to
 * it. */
enum root_kind {
    ROOT_MODULE, /* the data or bss of a program or library */
    ROOT_TLS,    /* a thread's static TLS and its control block */
    ROOT_STACK,
    ROOT_REGISTERS,
    ROOT_KERNEL,
    ROOT_OTHER, /* any other memory, such as a runtime's own heap or the stack of an ended thread */
    ROOT_KIND_COUNT,
};

struct root {
    enum root_kind kind;
    uint32_t thread;               /* an index into the image's threads, or NO_THREAD */
    const struct image_file *file; /* for ROOT_MODULE, also in its bss; else NULL */
    const char *keeper;            /* for ROOT_KERNEL: "epoll" and so on */
    uint64_t start;                /* the address of words[0]; 0 for registers and the kernel */
    const uint64_t *words;
    size_t count;
};

/* Sorted by kind, then by address. One stack or module may be several roots. */
typedef ARRAY(struct root) root_array;

/* The roots point into the image and the layout. */
void find_roots(const struct process_image *image, const struct heap_layout *layout,
                root_array *roots);
