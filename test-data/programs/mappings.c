/* Random mmap, munmap and mremap calls within one region, with books kept page by page, and large
 * blocks that malloc maps for itself. */
#include "books.h"

#include <sys/mman.h>

enum {
    PAGES = 512,
    STEPS = 600,
    LARGE_BLOCK = 64 << 20
};

#define PAGE ((uint32_t)getpagesize())

static char is_mapped[PAGES];

static void *map(void *at, size_t length, int flags)
{
    return mmap(at, length, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS | flags, -1, 0);
}

static void step(uint64_t *seed, char *region)
{
    size_t pages = 1 + random_below(seed, 16);
    size_t first = random_below(seed, PAGES - pages);
    char *at = region + first * PAGE;
    size_t length = pages * PAGE - random_below(seed, PAGE);
    switch (random_below(seed, 4)) {
    case 0:
        map(at, length, MAP_FIXED);
        memset(is_mapped + first, 1, pages);
        break;
    case 1:
        mremap(map(NULL, PAGE, 0), PAGE, length, MREMAP_MAYMOVE | MREMAP_FIXED, at);
        memset(is_mapped + first, 1, pages);
        break;
    case 2:
        munmap(at + 1, length); /* fails: not aligned */
        break;
    default:
        munmap(at, length);
        memset(is_mapped + first, 0, pages);
    }
}

int main(void)
{
    uint64_t seed = 1;
    begin();
    /* Far from where the kernel puts other mappings, which would fill its holes. */
    char *region = map((void *)0x200000000, PAGES * PAGE, 0);
    memset(is_mapped, 1, PAGES);
    for (int i = 0; i < STEPS; i++)
        step(&seed, region);
    long failures =
        (map(NULL, 0, 0) == MAP_FAILED) + (mremap(region + 1, PAGE, PAGE, 0) == MAP_FAILED);
    free(keep(malloc(LARGE_BLOCK)));
    keep(malloc(LARGE_BLOCK));

    long bytes = 0;
    for (int i = 0; i < PAGES; i++)
        bytes += is_mapped[i] * PAGE;
    book("mapped", bytes);
    book("failures", failures);
    book_size(LARGE_BLOCK, 1);
    finish();
}
