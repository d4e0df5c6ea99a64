/* Adds to the front of a list all the time, up to 512 MiB. It says "ready" at 32 MiB. */
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static void *volatile newest;

int main(void)
{
    for (long i = 0; i < 2 << 20; i++) {
        void **block = calloc(1, 248);
        *block = newest;
        newest = block;
        if (i == 128 << 10)
            dprintf(STDOUT_FILENO, "ready\n");
        if (i > 128 << 10 && i % 64 == 0)
            usleep(100);
    }
    return pause();
}
