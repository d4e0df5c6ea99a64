/* Adds to the front of a list all the time, up to 512 MiB: in turn at the end of the heap, and in
 * holes all over it. It says "ready" at 32 MiB, and answers each line with the length of the list.
 */
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum {
    START = 1 << 16
};

static void *volatile newest;
static atomic_long length;
static void *fillers[START];

static void add_block(void)
{
    void **block = malloc(248);
    *block = newest;
    newest = block;
    length++;
}

static void *answer(void *unused)
{
    for (dprintf(STDOUT_FILENO, "ready\n"); getchar() != EOF;)
        dprintf(STDOUT_FILENO, "%ld\n", length);
    return unused;
}

int main(void)
{
    for (long i = 0; i < START; i++) {
        fillers[i] = malloc(248);
        add_block();
    }
    pthread_create(&(pthread_t){0}, NULL, answer, NULL);
    for (long i = 0; i < 2 << 20; i++) {
        if (i % 32 == 0) {
            free(fillers[i / 32 * 7919 % START]);
            fillers[i / 32 * 7919 % START] = NULL;
            usleep(50);
        }
        add_block();
    }
    return pause();
}
