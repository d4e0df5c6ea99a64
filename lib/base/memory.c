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

#define LARGE_TABLE (2 * HUGE_PAGE)
#define MALLOC_OVERHEAD 64 /* at most */

/* Linux aligns a mapping to a huge page only if its length is a multiple of one. At any other
 * address, realloc would split all that the block has. */
static size_t padded_size(size_t count, size_t size)
{
    size_t bytes;
    if (__builtin_mul_overflow(MAX(count, 1), MAX(size, 1), &bytes) || bytes > PTRDIFF_MAX)
        return PTRDIFF_MAX;
    return bytes < LARGE_TABLE ? bytes
                               : align_up(bytes + MALLOC_OVERHEAD, HUGE_PAGE) - MALLOC_OVERHEAD;
}

/* A table with an entry for each of millions of blocks is read at random, and with small pages most
 * of that time goes to finding the page. Advice for only a part of the block's mapping would split
 * it, and realloc could no longer move it without a copy. */
static void *prefer_huge_pages(void *block, size_t size)
{
    if (UNLIKELY(size >= LARGE_TABLE)) {
        size_t lead = (uintptr_t)block % (size_t)getpagesize();
        madvise((char *)block - lead, lead + malloc_usable_size(block), MADV_HUGEPAGE);
    }
    return block;
}

void *must_alloc(size_t count, size_t size)
{
    const size_t bytes = padded_size(count, size);
    return prefer_huge_pages(must_exist(calloc(1, bytes)), bytes);
}

void *must_resize(void *old, size_t count, size_t size)
{
    const size_t bytes = padded_size(count, size);
    return prefer_huge_pages(must_exist(realloc(old, bytes)), bytes);
}

void *must_get_huge_page(void)
{
    void *page = must_exist(aligned_alloc(HUGE_PAGE, HUGE_PAGE));
    madvise(page, HUGE_PAGE, MADV_HUGEPAGE);
    return page;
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

void *map_sparse_memory(size_t size)
{
    void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE,
                        MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (memory == MAP_FAILED)
        return NULL;
    madvise(memory, size, MADV_NOHUGEPAGE);
    return memory;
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
