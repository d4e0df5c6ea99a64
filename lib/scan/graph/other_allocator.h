/* Tells which allocator a process has, when its memory does not seem to be glibc's. */
#pragma once

#include "process/image/image.h"

/* "jemalloc", "tcmalloc", "mimalloc", "musl" or "Go's runtime". NULL if it
 * has only glibc's, or its files do not tell. */
const char *find_other_allocator(const struct process_image *image);
