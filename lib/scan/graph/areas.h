/* Says what each part of a process's memory is for. */
#pragma once

#include "scan/heap/layout.h"

/* In the order in which they are believed. */
enum root_kind {
    /* The first three are a runtime's named places. */
    ROOT_GLOBAL,
    ROOT_LOCAL,
    ROOT_SCHEDULER, /* it leads to all that runs */
    ROOT_MODULE,    /* the data or bss of a program or library */
    ROOT_TLS,       /* a thread's static TLS and its control block */
    ROOT_STACK,
    ROOT_REGISTERS,
    ROOT_KERNEL,
    ROOT_OTHER, /* any other memory, such as a runtime's own heap or the stack of an ended thread */
    ROOT_KIND_COUNT,
};

struct area {
    uint64_t start, end;
    enum root_kind kind; /* ROOT_MODULE, ROOT_TLS or ROOT_STACK */
    uint32_t thread;
    const struct image_file *file;
    bool is_dead; /* the end of a stack that no frame is using */
};

typedef ARRAY(struct area) area_array; /* sorted and disjoint; what lies between is other memory */

area_array find_areas(const struct process_image *image);
