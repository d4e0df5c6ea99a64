/* storm THREADS PAIRS: threads that do nothing but allocate and free, twelve frames deep, leaking
 * one block in a thousand. With 0 pairs they never stop. */
#include "books.h"

#include <pthread.h>

enum {
    CHURN_SIZE = 10008,
    LEAK_SIZE = 10016,
    RING = 64
};

static long pairs;
static pthread_barrier_t gate;

static __attribute__((noinline)) void *descend(int depth, size_t size)
{
    return keep(depth > 1 ? descend(depth - 1, size) : malloc(size));
}

static void *work(void *unused)
{
    void *ring[RING] = {0};
    pthread_barrier_wait(&gate);
    for (long i = 0; i < pairs || pairs == 0; i++) {
        free(ring[i % RING]);
        ring[i % RING] = descend(9, CHURN_SIZE);
        if (i % 1000 == 0)
            descend(9, LEAK_SIZE);
    }
    for (int i = 0; i < RING; i++)
        free(ring[i]);
    pthread_barrier_wait(&gate);
    pause();
    return unused;
}

int main(int argc, char **argv)
{
    long threads = argc > 1 ? atol(argv[1]) : 1;
    pairs = argc > 2 ? atol(argv[2]) : 0;
    pthread_barrier_init(&gate, NULL, threads + 1);
    for (long i = 0; i < threads; i++)
        pthread_create(&(pthread_t){0}, NULL, work, NULL);
    begin();
    pthread_barrier_wait(&gate);
    pthread_barrier_wait(&gate);

    long leaks = threads * ((pairs + 999) / 1000);
    book_size(LEAK_SIZE, leaks);
    book("allocations", threads * pairs + leaks);
    finish();
}
