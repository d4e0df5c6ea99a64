/* busy_cache ring|list: allocates flat out, so that tracing slows it badly. Every 64th block goes
 * to `kept`. As a ring that is full, it only replaces its entries, and nothing leaks. As a list it
 * leaks, though nothing is lost. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    RING = 200000
};

static void *volatile *volatile kept;

__attribute__((noipa)) static void keep_in_ring(long round)
{
    free(kept[round % RING]);
    kept[round % RING] = calloc(1, 56);
}

__attribute__((noipa)) static void keep_in_list(void)
{
    void **node = calloc(1, 56);
    *node = (void *)kept;
    kept = node;
}

int main(int argc, char **argv)
{
    int is_ring = strcmp(argv[argc - 1], "ring") == 0;
    kept = calloc(is_ring ? RING : 1, sizeof *kept);
    for (long round = 0; is_ring && round < RING; round++)
        keep_in_ring(round);
    puts("ready");
    fflush(stdout);
    for (long round = 0;; round++) {
        for (int i = 0; i < 64; i++) {
            void *volatile passing = malloc(200);
            for (volatile int work = 0; work < 300; work++)
                continue;
            free(passing);
        }
        is_ring ? keep_in_ring(round) : keep_in_list();
    }
}
