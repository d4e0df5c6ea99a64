/* Takes more and more blocks from a heap of mimalloc's or an arena of jemalloc's, and frees them
 * all at once by destroying that, which no probe sees. */
#include "books.h"

void *mi_heap_new(void) __attribute__((weak));
void *mi_heap_set_default(void *heap) __attribute__((weak));
void mi_heap_destroy(void *heap) __attribute__((weak));
int mallctl(const char *name, void *old, size_t *old_size, void *new, size_t size)
    __attribute__((weak));

__attribute__((noipa)) static void fill(void)
{
    for (size_t size = 16; size < 1000; size++, usleep(1000))
        for (int i = 0; i < 10; i++)
            memset(keep(malloc(size)), 1, size);
}

static void fill_heap(void)
{
    void *heap = mi_heap_new();
    void *before = mi_heap_set_default(heap);
    fill();
    mi_heap_set_default(before);
    mi_heap_destroy(heap);
}

static void fill_arena(void)
{
    unsigned arena, before;
    size_t size = sizeof arena;
    char name[32];
    mallctl("arenas.create", &arena, &size, NULL, 0);
    mallctl("thread.tcache.flush", NULL, NULL, NULL, 0);
    mallctl("thread.arena", &before, &size, &arena, size);
    fill();
    mallctl("thread.tcache.flush", NULL, NULL, NULL, 0);
    mallctl("thread.arena", NULL, NULL, &before, size);
    snprintf(name, sizeof name, "arena.%u.destroy", arena);
    mallctl(name, NULL, NULL, NULL, 0);
}

int main(void)
{
    begin();
    mallctl ? fill_arena() : fill_heap();
    finish();
}
