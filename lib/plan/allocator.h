/* Finds the allocators that a program may use. The first is the provider of malloc. Others are
 * called through prefixed names, such as je_malloc, or are private to one library.
 *
 * No single function is counted on: the linker drops those that a program does not call, and a Rust
 * program may have neither its allocator's free nor its malloc. */
#pragma once

#include "plan/target.h"

#define GO_ADVICE                                                                     \
    "Go keeps its objects outside malloc: take a heap profile with runtime/pprof or " \
    "net/http/pprof, and read it with `go tool pprof`"

struct allocator {
    const char *name;              /* "glibc", "jemalloc", ... */
    const char *const *extra_sets; /* built-in probe sets for its own functions; ends with NULL */
    struct binary *binary;
    char *prefix;
    bool is_known;        /* its C functions are known to do nothing but return */
    bool provides_malloc; /* so its functions are wherever the dynamic linker finds them */
    bool has_headers;     /* it keeps a block's size in the word before it, as glibc does */
};

typedef ARRAY(struct allocator) allocator_array;

/* `choice` is NULL, or an allocator's name or a pattern for its file, with an optional ":PREFIX".
 */
struct error *find_allocators(const struct target *target, const char *choice,
                              allocator_array *allocators) MUST_CHECK;
void allocators_deinit(allocator_array *allocators);

/* The name of an allocator that the binary holds by its messages, though none of `found` is in it;
 * or NULL. */
const char *find_nameless_allocator(const struct binary *binary, const allocator_array *found);
/* By names or by messages. */
bool binary_has_allocator(struct binary *binary);

bool binary_is_libc(const struct binary *binary);
