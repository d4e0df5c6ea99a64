/* Roots are where a search for pointers starts: registers, what the kernel keeps, and all memory
 * that is not the allocator's. */
#pragma once

#include "scan/objects/objects.h"

struct root {
    enum root_kind kind;
    uint32_t thread;                 /* an index into the image's threads, or NO_THREAD */
    const struct image_file *file;   /* for ROOT_MODULE, also in its bss; else NULL */
    const char *keeper;              /* for ROOT_KERNEL: "epoll" and so on */
    uint64_t start;                  /* its address; 0 for registers and the kernel */
    uint64_t count;                  /* of words */
    const uint64_t *words;           /* only for those two */
    const struct named_place *place; /* for a runtime's, which has words too */
    /* The end of a stack is dead: no root, but from the word on that a saved stack pointer leads
     * to. */
    bool is_dead;
    uint64_t dead_words;
};

/* Those in memory by address, then each thread's registers, then the kernel's, and a runtime's. One
 * stack or module may be several roots. */
typedef ARRAY(struct root) root_array;

/* The roots point into the image and the objects. */
void find_roots(const struct process_image *image, const struct heap_layout *layout,
                const struct objects *objects, root_array *roots);
