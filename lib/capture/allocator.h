/* Finds the allocators that a program really uses. There is usually one, the provider of malloc;
 * a program that calls another through prefixed names, such as je_malloc, uses both. */
#pragma once

#include "capture/target.h"

struct allocator {
    const char *name;              /* "glibc", "jemalloc", ... */
    const char *const *extra_sets; /* built-in probe sets for its own functions; ends with NULL */
    struct binary *binary;
    char *prefix;
    bool provides_malloc; /* so its functions are wherever the dynamic linker finds them */
};

typedef ARRAY(struct allocator) allocator_array;

/* `choice` is NULL, or an allocator's name or a pattern for its file, with an optional ":PREFIX".
 */
struct error *find_allocators(const struct target *target, const char *choice,
                              allocator_array *allocators) MUST_CHECK;
void allocators_deinit(allocator_array *allocators);

bool binary_is_libc(const struct binary *binary);
