/* heap_churn THREADS [SEED]: takes, resizes and frees blocks of all sizes without end, and loses
 * none but LOST_COUNT of LOST_SIZE at the start. With 0 threads the main one works. Each worker
 * prints its id once its heap is well used, and with a seed then stops the process. If
 * THREADS is "brief", one worker after another ends, and the last stops before its first call.
 *
 * Only its parent points to a child, so a scan that takes a parent for free finds the child lost.
 * The rest of a block is never written, and keeps the old headers that can mislead a walk. */
#include <malloc.h>
#include <pthread.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#ifndef M_PERTURB
#define mallopt(option, value) (void)0
#endif

enum {
    SLOTS = 200,
    WARM_UP = 20000,
    BRIEF_WORKERS = 100,
    LOST_COUNT = 10,
    LOST_SIZE = 77000, /* larger than any other block of the heap */
    MAPPED_SIZE = 200000
};

struct parent {
    void *volatile child;
};

static uint64_t first_seed;

static uint64_t below(uint64_t *seed, uint64_t limit)
{
    *seed = *seed * 6364136223846793005U + 1442695040888963407U;
    return (*seed >> 24) % limit;
}

static size_t some_size(uint64_t *seed)
{
    static const size_t limits[] = {24, 24, 100, 100, 100, 1000, 1000, 5000, 5000, 40000};
    return below(seed, 50) ? 8 + below(seed, limits[below(seed, 10)])
                           : MAPPED_SIZE + below(seed, MAPPED_SIZE);
}

static void drop(struct parent *volatile *slot)
{
    struct parent *parent = *slot;
    *slot = NULL;
    if (parent)
        free(parent->child);
    free(parent);
}

static void change(struct parent *volatile *slots, uint64_t *seed)
{
    struct parent *volatile *slot = &slots[below(seed, SLOTS)];
    uint64_t choice = below(seed, 100);
    if (choice == 0) {
        for (int i = 0; i < SLOTS / 4; i++)
            drop(&slots[below(seed, SLOTS)]);
    } else if (*slot && choice < 40) {
        *slot = realloc(*slot, some_size(seed));
    } else if (*slot) {
        drop(slot);
    } else {
        *slot = choice < 15   ? memalign(32 << below(seed, 10), some_size(seed))
                : choice < 30 ? calloc(1, some_size(seed))
                              : malloc(some_size(seed));
        (*slot)->child = malloc(8 + below(seed, 40));
    }
}

static void announce(void)
{
    char line[16];
    if (write(STDOUT_FILENO, line,
              (size_t)snprintf(line, sizeof line, "%d\n", (int)syscall(SYS_gettid))) > 0 &&
        first_seed)
        raise(SIGSTOP);
}

static void *work(void *number)
{
    struct parent *volatile slots[SLOTS] = {0};
    uint64_t seed = first_seed + (uintptr_t)number;
    for (uint64_t i = 0;; i++) {
        if (i == WARM_UP)
            announce();
        change(slots, &seed);
    }
    return NULL;
}

/* It ends with much in its cache. */
static void *work_briefly(void *number)
{
    static void *volatile kept[BRIEF_WORKERS + 1];
    void *volatile blocks[60];
    uint64_t seed = first_seed + (uintptr_t)number;
    if ((uintptr_t)number == BRIEF_WORKERS) {
        mallopt(M_PERTURB, 1); /* so that its cache is not zeros before it is cleared */
        announce();
        free(blocks[0] = malloc(1));
        mallopt(M_PERTURB, 0);
    }
    for (size_t i = 0; i < 60; i++) {
        size_t size = 8 + below(&seed, i % 2 ? 100 : 900);
        blocks[i] = memset(malloc(size), 1, size);
    }
    kept[(uintptr_t)number] = blocks[0];
    for (size_t i = 1; i < 60; blocks[i++] = NULL)
        free(blocks[i]);
    return kept[0];
}

static void run_brief_workers(void)
{
    pthread_t thread;
    for (uintptr_t i = 1; i <= BRIEF_WORKERS; i++)
        if (pthread_create(&thread, NULL, work_briefly, (void *)i) == 0)
            pthread_join(thread, NULL);
}

int main(int argc, char **argv)
{
    static void *volatile last;
    for (int i = 0; i < LOST_COUNT; i++)
        memset(last = malloc(LOST_SIZE), 1, LOST_SIZE / 2);
    last = malloc(1);
    mallopt(M_MMAP_THRESHOLD, MAPPED_SIZE / 2);
    first_seed = argc > 2 ? strtoul(argv[2], NULL, 10) : 0;
    uintptr_t threads = argc > 1 ? strtoul(argv[1], NULL, 10) : 0;
    if (argc > 1 && strcmp(argv[1], "brief") == 0)
        run_brief_workers();
    else if (threads == 0)
        work(NULL);
    for (pthread_t thread; threads > 0; threads--)
        pthread_create(&thread, NULL, work, (void *)threads);
    while (last)
        pause();
}
