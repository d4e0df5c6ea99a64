#include "base/memory.h"

#include <malloc.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

void *must_exist(void *allocated)
{
    if (!allocated) {
        fputs("perf-leak: out of memory\n", stderr);
        exit(EXIT_FAILURE);
    }
    return allocated;
}

/* A table with an entry for each of millions of blocks is read at random, and with small pages most
 * of that time goes to finding the page. Advice for only a part of the block's mapping would split
 * it, and realloc could no longer move it without a copy. */
static void *prefer_huge_pages(void *block, size_t size)
{
    if (UNLIKELY(size >= (size_t)4 << 20)) {
        size_t lead = (uintptr_t)block % (size_t)getpagesize();
        madvise((char *)block - lead, lead + malloc_usable_size(block), MADV_HUGEPAGE);
    }
    return block;
}

void *must_alloc(size_t count, size_t size)
{
    return prefer_huge_pages(must_exist(calloc(MAX(count, 1), MAX(size, 1))), count * size);
}

void *must_resize(void *old, size_t count, size_t size)
{
    return prefer_huge_pages(must_exist(reallocarray(old, MAX(count, 1), MAX(size, 1))),
                             count * size);
}

char *must_strdup(const char *text)
{
    return must_copy_text(text, strlen(text));
}

char *must_copy_text(const char *text, size_t length)
{
    char *copy = must_alloc(length + 1, 1);
    if (length > 0)
        memcpy(copy, text, length);
    return copy;
}

char *must_vformat(const char *format, va_list arguments)
{
    char *text;
    return must_exist(vasprintf(&text, format, arguments) < 0 ? NULL : text);
}

char *must_format(const char *format, ...)
{
    return FORMAT_OWN_ARGUMENTS(format);
}

void must_append(char **text, const char *separator, const char *format, ...)
{
    AUTO_FREE char *tail = FORMAT_OWN_ARGUMENTS(format);
    AUTO_FREE char *head = *text;
    *text = head && *head ? must_format("%s%s%s", head, separator, tail) : must_strdup(tail);
}

void return_free_memory(void)
{
    malloc_trim(0);
}

void free_pointee(void *pointer_to_pointer)
{
    void *pointer;
    memcpy(&pointer, pointer_to_pointer, sizeof pointer);
    free(pointer);
}
