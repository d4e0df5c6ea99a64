/* What every part knows alike of the allocators: their libraries, and how glibc rounds a size.
 * plan/allocator.h finds their functions, and scan/heap/walkers.h their blocks. */
#pragma once

#include "base/units.h"

/* "glibc", "jemalloc" and so on, if the file has the name of that one's library; else NULL. */
const char *allocator_of_library(const char *path);
bool is_glibc(const char *path);
/* Likewise, but NULL for glibc. */
const char *other_allocator_of_library(const char *path);

#define CHUNK_ALIGNMENT UINT64_C(16)
/* What a block takes beyond the size that was asked for, on average: a header and the rounding. */
#define BLOCK_OVERHEAD CHUNK_ALIGNMENT
/* glibc now and then gives a block this much more than its fellows, rather than leave it over. */
#define SPARE_BYTES CHUNK_ALIGNMENT
/* From here on it may give a block whole pages. */
#define MAPPED_BLOCK_BYTES (128 * KIB)

/* What a block takes up in glibc's heap, which is near enough for any other. */
static inline uint64_t chunk_of_request(uint64_t size)
{
    return MAX(2 * CHUNK_ALIGNMENT,
               align_down(saturating_add(size, 8 + CHUNK_ALIGNMENT - 1), CHUNK_ALIGNMENT));
}

/* The most that may be given for a request of this size. */
static inline uint64_t largest_usable_size(uint64_t size)
{
    return saturating_add(size, size >= MAPPED_BLOCK_BYTES ? 4 * KIB : 2 * CHUNK_ALIGNMENT);
}

/* Those with classes of sizes give up to a quarter more. */
static inline uint64_t largest_class_size(uint64_t size)
{
    return MAX(largest_usable_size(size), saturating_add(size, size / 4));
}

/* The least that is usually asked for to get a block of this usable size. */
uint64_t smallest_request_for(const char *allocator, uint64_t usable);
/* Whether a block of that allocator's is as large as its class. It may be NULL. */
bool has_size_classes(const char *allocator);

/* Without a type, blocks of one class count as one kind: each small size is a class of its own, and
 * there are four to each doubling of the larger ones, which are mostly buffers and arrays. */
static inline uint64_t size_class(uint64_t size)
{
    int shift = size <= KIB ? 0 : 61 - __builtin_clzll(size);
    return size >> shift << shift;
}
