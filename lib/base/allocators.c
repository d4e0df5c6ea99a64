#include "base/allocators.h"

#include "base/text.h"

#include <string.h>

static const struct {
    const char *allocator, *patterns[3];
} libraries[] = {
    {"glibc", {"libc.so.6*", "libc-2.*"}},
    {"jemalloc", {"libjemalloc*"}},
    {"tcmalloc", {"libtcmalloc*"}},
    {"mimalloc", {"libmimalloc*"}},
    {"musl", {"ld-musl-*"}},
};

const char *allocator_of_library(const char *path)
{
    for (size_t i = 0; i < COUNT_OF(libraries); i++)
        if (matches_any(path_basename(path), libraries[i].patterns))
            return libraries[i].allocator;
    return NULL;
}

bool is_glibc(const char *path)
{
    return strcmp(allocator_of_library(path) ?: "", "glibc") == 0;
}

const char *other_allocator_of_library(const char *path)
{
    return is_glibc(path) ? NULL : allocator_of_library(path);
}
