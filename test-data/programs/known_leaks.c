/* known_leaks BLOCKS: each of its functions loses that many blocks of 1,000 B, through another of
 * the allocator's functions, amid blocks that are freed. Some of those enter each other. */
#include "books.h"

#include <malloc.h>

#define LOSER(name, call)                         \
    __attribute__((noipa)) static void name(void) \
    {                                             \
        void *block = NULL;                       \
        keep((call, block));                      \
    }

LOSER(by_malloc, block = malloc(1000))
LOSER(by_calloc, block = calloc(10, 100))
LOSER(by_new_realloc, block = realloc(keep(NULL), 1000))
LOSER(by_moving_realloc, block = realloc(keep(malloc(3000)), 1000))
LOSER(by_memalign, block = memalign(8, 1000))
LOSER(by_posix_memalign, (void)!posix_memalign(&block, 64, 1000))

int main(int argc, char **argv)
{
    begin();
    for (long left = argc > 1 ? atol(argv[1]) : 0; left > 0; left--) {
        by_malloc();
        by_calloc();
        by_new_realloc();
        free(keep(malloc(500)));
        by_moving_realloc();
        by_memalign();
        by_posix_memalign();
    }
    finish();
}
