/* bench_pause MEBIBYTES THREADS FORKS CHANGES: a full heap, idle threads, perhaps a child that
 * shares the pages, and perhaps a thread that changes a page in each 64 KiB, twenty times a second.
 * For each line of input it prints the longest time, in seconds, that it could not run. */
#include <poll.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static void *volatile list;
static long *volatile changing[1 << 16];

static double now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec + time.tv_nsec / 1e9;
}

static void *idle(void *unused)
{
    pause();
    return unused;
}

static void *change(void *blocks)
{
    const long count = (long)blocks;
    for (long round = 0;; round++, usleep(50000))
        for (long i = 0; i < count; i++)
            changing[i][1] = round;
    return NULL;
}

int main(int argc, char **argv)
{
    if (argc != 5)
        return 2;
    for (long i = 0; i < atol(argv[1]) * 256; i++) {
        void **block = memset(malloc(4088), 1, 4088);
        *block = list;
        list = block;
        changing[i / 16 % (1 << 16)] = (long *)block;
    }
    if (atoi(argv[3]) && fork() == 0)
        return poll(&(struct pollfd){STDIN_FILENO, 0, 0}, 1, -1) < 0; /* until the input ends */
    pthread_t thread;
    for (int i = 0; i < atoi(argv[2]); i++)
        pthread_create(&thread, NULL, idle, NULL);
    if (atoi(argv[4]))
        pthread_create(&thread, NULL, change, (void *)(atol(argv[1]) * 16));

    for (double longest = 0, before = now();;) {
        int has_input = poll(&(struct pollfd){STDIN_FILENO, POLLIN, 0}, 1, 1) > 0;
        double time = now();
        longest = time - before > longest ? time - before : longest;
        before = time;
        if (has_input && getchar() == EOF)
            return 0;
        if (has_input) {
            dprintf(STDOUT_FILENO, "%f\n", longest);
            longest = 0;
        }
    }
}
