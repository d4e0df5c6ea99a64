// Has an operator new of its own, which puts a header before each block. malloc cannot stand in.
#include "books.h"

#include <new>

enum {
    HEADER = 16
};

#ifdef COUNTS_BY_THREAD
static thread_local volatile long calls;
#else
static volatile long calls;
#endif

__attribute__((noipa)) void *operator new(size_t size)
{
    char *block = static_cast<char *>(malloc(size + HEADER));
    calls = calls + 1;
    *block = 'h';
    return block + HEADER;
}

__attribute__((noipa)) void operator delete(void *block) noexcept
{
    char *start = static_cast<char *>(block) - HEADER;
    if (*start != 'h')
        abort();
    free(start);
}

int main()
{
    begin();
    for (int i = 0; i < 10; i++) {
        ::operator delete(keep(::operator new(10008)));
        keep(::operator new(10008));
    }
    book_size(10008 + HEADER, calls >= 20 ? 10 : -1);
    finish();
}
