/* Where each module's thread-local variables are. In static storage that is the same distance from
 * the thread pointer in every thread. */
#pragma once

#include "scan/names/mapped.h"

struct thread_local_block {
    uint64_t distance, size; /* the distance may be negative, and then wraps */
    struct mapped_file *file;
};

typedef ARRAY(struct thread_local_block) thread_local_blocks;

/* Leaves out the modules whose place cannot be told. */
void find_thread_local_blocks(struct mapped_files *files, thread_local_blocks *blocks);
