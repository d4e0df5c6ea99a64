/* Allocation that ends the program, with a message and status 1, when memory runs out. */
#pragma once

#include "base/compiler.h"

#include <stdarg.h>

#define NEVER_NULL __attribute__((returns_nonnull, warn_unused_result))
#define HUGE_PAGE ((size_t)2 << 20)

/* Zeroed. */
void *must_alloc(size_t count, size_t size) NEVER_NULL;
void *must_resize(void *old, size_t count, size_t size) NEVER_NULL;
/* HUGE_PAGE bytes, not zeroed, for `free`. */
void *must_get_huge_page(void) NEVER_NULL;
char *must_strdup(const char *text) NEVER_NULL;
/* Copies exactly `length` bytes and adds a NUL. */
char *must_copy_text(const char *text, size_t length) NEVER_NULL;
char *must_format(const char *format, ...) PRINTF_LIKE(1, 2) NEVER_NULL;
char *must_vformat(const char *format, va_list arguments) PRINTF_LIKE(1, 0) NEVER_NULL;

/* In a function like printf: its own format and arguments, as must_format would give them. */
#define FORMAT_OWN_ARGUMENTS(format)                    \
    ({                                                  \
        va_list arguments_;                             \
        va_start(arguments_, format);                   \
        char *text_ = must_vformat(format, arguments_); \
        va_end(arguments_);                             \
        text_;                                          \
    })

/* Passes on what a library allocated, unless it is NULL. */
void *must_exist(void *allocated) NEVER_NULL;

/* Appends to the string in `*text`, which may be NULL, after `separator` unless it is empty. */
void must_append(char **text, const char *separator, const char *format, ...) PRINTF_LIKE(3, 4);

/* Zeros of which only the written pages take memory, as calloc does not promise. NULL on failure;
 * munmap frees them. */
void *map_sparse_memory(size_t size);

/* Gives the kernel back what has been freed, so that memory_room sees it. */
void return_free_memory(void);

void free_pointee(void *pointer_to_pointer);
#define AUTO_FREE CLEANUP(free_pointee)
