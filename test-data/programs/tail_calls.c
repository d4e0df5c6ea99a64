/* An allocator with mimalloc's names, and with the tail calls of newer releases: glibc 2.43's free
 * starts again in a new thread, and mimalloc 3.6's operator new ends in its malloc. */
#include "books.h"

#define ENTRY __attribute__((noipa))

static char pool[1 << 24];
static size_t used;
static volatile int has_cache;

ENTRY void *mi_malloc(size_t size)
{
    return pool + (used += (size + 15) / 16 * 16) - (size + 15) / 16 * 16;
}

void mi_free(void *block);

ENTRY static void make_cache(void)
{
    has_cache = 1;
}

ENTRY static void free_first(void *block)
{
    make_cache();
    mi_free(block);
}

ENTRY void mi_free(void *block)
{
    if (block && !has_cache)
        free_first(block);
    else if (block)
        *(volatile char *)block = 0;
}

ENTRY void *mi_new_nothrow(size_t size)
{
    return mi_malloc(size);
}

void *new_nothrow(size_t size) __asm__("_ZnwmRKSt9nothrow_t");
ENTRY void *new_nothrow(size_t size)
{
    return mi_new_nothrow(size);
}

void *new_array(size_t size) __asm__("_ZnamRKSt9nothrow_t");
ENTRY void *new_array(size_t size)
{
    return mi_malloc(size ?: 1);
}

ENTRY void mi_free_novel(void *block)
{
    keep(block);
}

/* Two that need no probe as long as they call mi_malloc. One does. */
ENTRY void *mi_mbsdup(void)
{
    return pool + (used += 16) - 16;
}

ENTRY void *mi_wcsdup(void)
{
    char *text = mi_malloc(16);
    *text = 0;
    return text;
}

int main(void)
{
    begin();
    for (int i = 0; i < 100; i++) {
        has_cache = i % 10;
        mi_free(mi_malloc(10001));
        keep(new_nothrow(10002));
        keep(new_array(10003));
    }
    book_size(10002, 100);
    book_size(10003, 100);
    finish();
}
