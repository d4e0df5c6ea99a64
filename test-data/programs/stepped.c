/* stepped held|lost|ring: says "ready", and then takes one step for each line of input, and answers
 * with its count of steps. A step allocates STEP_SIZE bytes, for a list, for nothing, or for a full
 * ring.
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    STEP_SIZE = 10008,
    RING_SIZE = 500
};

void **history;
void *ring[RING_SIZE];

__attribute__((noinline)) static void remember(void)
{
    void **entry = memset(malloc(STEP_SIZE), 1, STEP_SIZE);
    *entry = history;
    history = entry;
}

__attribute__((noinline)) static void renew(long step)
{
    free(ring[step % RING_SIZE]);
    ring[step % RING_SIZE] = memset(malloc(STEP_SIZE), 1, STEP_SIZE);
}

int main(int argc, char **argv)
{
    for (long step = 0; step < RING_SIZE; step++)
        renew(step);
    static char line[16], buffer[256];
    setvbuf(stdin, buffer, _IOFBF, sizeof buffer);
    puts("ready");
    for (long step = 1; fflush(stdout) == 0 && fgets(line, sizeof line, stdin); step++) {
        if (strcmp(argv[argc - 1], "ring") == 0)
            renew(step);
        else
            remember();
        history = strcmp(argv[argc - 1], "lost") == 0 ? NULL : history;
        printf("%ld\n", step);
    }
}
