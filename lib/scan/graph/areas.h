/* Says what each part of a process's memory is for. */
#pragma once

#include "scan/graph/roots.h"

struct area {
    uint64_t start, end;
    enum root_kind kind; /* ROOT_MODULE, ROOT_TLS or ROOT_STACK */
    uint32_t thread;
    const struct image_file *file;
    bool is_dead; /* the end of a stack that no frame is using */
};

typedef ARRAY(struct area) area_array; /* sorted and disjoint; what lies between is other memory */

area_array find_areas(const struct process_image *image);
