#include "base/allocators.h"

#include "base/text.h"

#include <string.h>

static const struct {
    const char *allocator, *patterns[3];
    bool has_classes;
} libraries[] = {
    {"glibc", {"libc.so.6*", "libc-2.*"}, false},
    {"jemalloc", {"libjemalloc*"}, true},
    {"tcmalloc", {"libtcmalloc*"}, true},
    {"mimalloc", {"libmimalloc*"}, true},
    {"musl", {"ld-musl-*"}, false},
};

const char *allocator_of_library(const char *path)
{
    for (size_t i = 0; i < COUNT_OF(libraries); i++)
        if (matches_any(path_basename(path), libraries[i].patterns))
            return libraries[i].allocator;
    return NULL;
}

bool has_size_classes(const char *allocator)
{
    for (size_t i = 0; allocator && i < COUNT_OF(libraries); i++)
        if (strcmp(allocator, libraries[i].allocator) == 0)
            return libraries[i].has_classes;
    return false;
}

uint64_t smallest_request_for(const char *allocator, uint64_t usable)
{
    const uint64_t rounding = has_size_classes(allocator)    ? usable / 5
                              : usable >= MAPPED_BLOCK_BYTES ? 4 * KIB + 1
                                                             : 0;
    return usable < 2 * CHUNK_ALIGNMENT ? 0 : usable - rounding - (CHUNK_ALIGNMENT - 1);
}

bool is_glibc(const char *path)
{
    return strcmp(allocator_of_library(path) ?: "", "glibc") == 0;
}

const char *other_allocator_of_library(const char *path)
{
    return is_glibc(path) ? NULL : allocator_of_library(path);
}
