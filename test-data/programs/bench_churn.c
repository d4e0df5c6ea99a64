/* bench_churn PAIRS LIVE STACKS THREADS: the benchmark's workload. Each thread replaces its share
 * of LIVE blocks in turn, twelve frames deep and by STACKS different paths. Prints the CPU time
 * of a pair, in nanoseconds, over the first thread's fastest stretch of them: a shared host slows
 * down for seconds at a time. */
#include <limits.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

enum {
    LEVELS = 7, /* eight frames; replace, work, main and main's caller make it twelve */
    MAX_THREADS = 4096,
    STRETCH = 10000
};

static unsigned long pairs, live, stacks, threads;
static _Thread_local unsigned long least = ULONG_MAX;
static pthread_barrier_t everyone;

__attribute__((noipa)) static void replace(void *volatile *slot, size_t size)
{
    free(*slot);
    *slot = malloc(size);
}

/* Three bits of the path choose the call site at each level. */
__attribute__((noipa)) static void descend(int levels, unsigned long path, void **slot, size_t size)
{
    if (levels == 0)
        return replace(slot, size);
#define CALL_SITE(number)                          \
    if (path % 8 == (number)) {                    \
        descend(levels - 1, path / 8, slot, size); \
        __asm__ volatile("# " #number);            \
    }
    CALL_SITE(0)
    CALL_SITE(1) CALL_SITE(2) CALL_SITE(3) CALL_SITE(4) CALL_SITE(5) CALL_SITE(6) CALL_SITE(7)
}

static unsigned long cpu_time(void)
{
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return now.tv_sec * 1000000000UL + now.tv_nsec;
}

static void *work(void *slots)
{
    pthread_barrier_wait(&everyone);
    unsigned long start = cpu_time();
    for (unsigned long i = 0; i < pairs / threads; i++) {
        descend(LEVELS, i % stacks, (void **)slots + i % (live / threads), 16 + i % 61 * 8);
        if ((i + 1) % STRETCH == 0) {
            unsigned long spent = cpu_time() - start;
            least = spent < least ? spent : least;
            start += spent;
        }
    }
    pthread_barrier_wait(&everyone);
    return NULL;
}

int main(int argc, char **argv)
{
    static pthread_t others[MAX_THREADS];
    if (argc != 5)
        return 2;
    pairs = strtoul(argv[1], NULL, 10);
    live = strtoul(argv[2], NULL, 10);
    stacks = strtoul(argv[3], NULL, 10);
    threads = strtoul(argv[4], NULL, 10);
    if (stacks == 0 || threads == 0 || threads > MAX_THREADS || live < threads)
        return 2;

    void **slots = calloc(live, sizeof *slots);
    pthread_barrier_init(&everyone, NULL, threads);
    for (unsigned long i = 1; i < threads; i++)
        if (pthread_create(&others[i], NULL, work, slots + i * (live / threads)) != 0)
            return 1;
    work(slots);
    for (unsigned long i = 1; i < threads; i++)
        pthread_join(others[i], NULL);
    printf("%lu\n", least / STRETCH);
    return 0;
}
