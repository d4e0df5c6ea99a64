/* busy [THREADS]: allocates flat out, and leaks 200 B in lose() once in 2,000 pairs. For each
 * number on standard input every thread makes that many pairs. It then prints the CPU nanoseconds
 * that one took. */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

static long pairs;

static struct worker {
    pthread_t thread;
    unsigned random;
    void *slots[4096];
} workers[256];

__attribute__((noipa)) static void *work(size_t size)
{
    void *volatile block = malloc(size);
    return block;
}

__attribute__((noipa)) static void *lose(size_t size)
{
    void *volatile block = malloc(size);
    return block;
}

static void *make_pairs(void *context)
{
    struct worker *worker = context;
    unsigned random = worker->random;
    for (long i = 0; i < pairs; i++) {
        random = random * 1664525 + 1013904223;
        free(worker->slots[random >> 8 & 4095]);
        worker->slots[random >> 8 & 4095] = work(16 + (random >> 20 & 127));
        if (i % 2000 == 0)
            lose(200);
    }
    worker->random = random;
    return NULL;
}

int main(int argc, char **argv)
{
    const int threads = argc > 1 ? atoi(argv[1]) : 1;
    for (; scanf("%ld", &pairs) == 1; fflush(stdout)) {
        struct timespec from, to;
        clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &from);
        for (int i = 1; i < threads; i++)
            pthread_create(&workers[i].thread, NULL, make_pairs, &workers[i]);
        make_pairs(workers);
        for (int i = 1; i < threads; i++)
            pthread_join(workers[i].thread, NULL);
        clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &to);
        printf("%.1f\n",
               ((to.tv_sec - from.tv_sec) * 1e9 + to.tv_nsec - from.tv_nsec) / pairs / threads);
    }
}
