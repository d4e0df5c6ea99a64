/* bench_pause MEBIBYTES THREADS FORKS: a full heap, idle threads, and perhaps a child that shares
 * the pages. For each line of input it prints the longest time, in seconds, that it could not run. */
#include <poll.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static void *volatile list;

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

int main(int argc, char **argv)
{
    if (argc != 4)
        return 2;
    for (long i = 0; i < atol(argv[1]) * 256; i++) {
        void **block = memset(malloc(4088), 1, 4088);
        *block = list;
        list = block;
    }
    if (atoi(argv[3]) && fork() == 0)
        return poll(&(struct pollfd){STDIN_FILENO, 0, 0}, 1, -1) < 0; /* until the input ends */
    pthread_t thread;
    for (int i = 0; i < atoi(argv[2]); i++)
        pthread_create(&thread, NULL, idle, NULL);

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
