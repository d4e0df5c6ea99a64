/* half_split REST STRAY: spins in the state of a thread that is stopped inside glibc 2.41's
 * memalign. A chunk has been shortened by REST bytes, which have no header yet. Only the chunk and
 * that size are in registers, beside a number that would make the rest longer by STRAY chunks.
 * Those are in the thread's cache. One block is lost. */
#include "vanishing.h"

#include <stdio.h>
#include <string.h>

enum {
    SPLIT_SIZE = 1000,
    CACHED_CHUNK = 208,
    CACHED_COUNT = 4,
    LOST_SIZE = 5000
};

static void *volatile block;

static void *lose(void *unused)
{
    block = malloc(LOST_SIZE);
    block = NULL;
    return unused;
}

int main(int argc, char **argv)
{
    if (argc != 3)
        return 2;
    const size_t rest = strtoul(argv[1], NULL, 10);
    const size_t longer = rest + strtoul(argv[2], NULL, 10) * CACHED_CHUNK;
    setvbuf(stdout, NULL, _IONBF, 0);
    run_and_vanish(lose);

    block = memset(malloc(SPLIT_SIZE), 0xee, SPLIT_SIZE);
    void *volatile cached[CACHED_COUNT];
    for (int i = 0; i < CACHED_COUNT; i++)
        cached[i] = malloc(CACHED_CHUNK - sizeof(size_t));
    for (int i = 0; i < CACHED_COUNT; cached[i++] = NULL)
        free(cached[i]);

    size_t *chunk = (size_t *)block - 2;
    chunk[1] -= rest;
    puts("ready");
    for (;;)
        __asm__ volatile("" ::"r"(chunk), "r"(rest), "r"(longer) : "memory");
}
