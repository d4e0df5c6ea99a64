/* An allocator of the program's own, with C++ operators and sdallocx that bypass its malloc and
 * free. Like Chromium's and google/tcmalloc, it also exports glibc's internal names. Its prefixed
 * twin throws for large blocks. */
#include "books.h"

#include <new>

static char pool[1 << 26];
static size_t used;

static inline __attribute__((always_inline)) void *take(size_t size)
{
    return pool + (used += (size + 15) / 16 * 16) - (size + 15) / 16 * 16;
}

#define ENTRY extern "C" __attribute__((noipa))

ENTRY void *malloc(size_t size)
{
    return take(size);
}

ENTRY void free(void *block)
{
    keep(block);
}

ENTRY void sdallocx(void *block, size_t size, int)
{
    keep((char *)block + size);
}

extern "C" void *__libc_malloc(size_t) noexcept
    __attribute__((alias("malloc"), malloc, leaf, alloc_size(1)));

__attribute__((noipa)) void *operator new(size_t size)
{
    return take(size);
}

__attribute__((noipa)) void operator delete(void *block) noexcept
{
    keep(block);
}

ENTRY void *own_malloc(size_t size)
{
    if (size > 20000)
        throw std::bad_alloc();
    return take(size);
}

ENTRY void own_free(void *block)
{
    keep(block);
}

int main(int argc, char **)
{
    begin();
    long caught = 0;
    for (int i = 0; i < 100; i++) {
        if (argc == 1) {
            keep(operator new(10001));
            operator delete(keep(operator new(10002)));
            sdallocx(keep(malloc(10003)), 10003, 0);
            continue;
        }
        try {
            own_free(own_malloc(10002));
            own_malloc(10001);
            own_malloc(30000);
        } catch (const std::bad_alloc &) {
            caught++;
        }
    }
    book_size(10001, 100);
    book("caught", caught);
    finish();
}
