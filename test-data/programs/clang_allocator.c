/* Passes for a statically linked mimalloc. Built with clang, its calloc has a prologue of a few
 * short instructions, after which a debugger breaks. */
#include "books.h"

static char arena[1 << 20];
static size_t used;
static void *volatile last_freed;

__attribute__((noinline)) static void *take(size_t size)
{
    used += (size + 15) & ~(size_t)15;
    return keep(arena + sizeof arena - used);
}

void *mi_malloc(size_t size)
{
    return memset(take(size), 1, size);
}

void mi_free(void *block)
{
    last_freed = block;
}

void *malloc(size_t size) __attribute__((alias("mi_malloc")));
void free(void *block) __attribute__((alias("mi_free")));

__attribute__((noinline)) void *calloc(size_t count, size_t size)
{
    void *block = memset(take(count * size), 0, count * size);
    used += count * size % 16;
    return keep(block);
}

int main(void)
{
    begin();
    free(keep(calloc(1251, 8)));
    book("used", (long)used);
    finish();
}
