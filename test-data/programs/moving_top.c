/* Holds a large block at the program break, prints its size, and then moves the break up and down
 * without end, touching little of what it gains. */
#include <malloc.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

enum {
    HELD = 32 << 20,
    STEP = 64 << 10,
    STEPS = 64
};

static void *volatile blocks[STEPS];

int main(void)
{
    prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0);
    prctl(PR_SET_TIMERSLACK, 1, 0, 0, 0);
    mallopt(M_MMAP_MAX, 0);
    mallopt(M_TOP_PAD, 0);
    blocks[0] = memset(malloc(HELD), 1, HELD);
    printf("%d\n", HELD);
    fflush(stdout);
    while (blocks[0]) {
        for (int i = 1; i < STEPS; i++) {
            blocks[i] = malloc(STEP);
            usleep(1); /* on waking it gets ahead of a reader that has its processor */
        }
        for (int i = 1; i < STEPS; i++)
            free(blocks[i]);
    }
}
