/* every_call THREADS STEPS: random calls of every allocator function on blocks that the threads
 * share. Each size is 10,000 or more and tells which function asked for it. */
#include "books.h"

#include <malloc.h>
#include <pthread.h>

enum {
    SLOTS = 512,
    FIRST_SIZE = 10000,
    KINDS = 13,
    SIZES = KINDS * 8
};

static size_t *slots[SLOTS]; /* each block starts with its size */
static __thread void *in_thread_storage;
static long steps, allocations, failures;
static pthread_barrier_t gate;
static volatile size_t too_much = SIZE_MAX / 4, nothing;

static void *through_pointer(void **out, size_t alignment, size_t size)
{
    return posix_memalign(out, alignment, size) == 0 ? *out : NULL;
}

/* Takes `old`, which may be NULL. */
static void *allocate(unsigned kind, void *old, size_t size)
{
    void *on_stack;
    if (kind == 0)
        return realloc(old, size);
#ifndef WITHOUT_REALLOCARRAY
    if (kind == 1)
        return reallocarray(old, size / 8, 8);
#endif
    free(old);
    switch (kind) {
    case 2:
        return calloc(size / 8, 8);
    case 3:
        return aligned_alloc(8, size);
    case 4:
        return memalign(256, size);
    case 5:
        return memalign(8, size);
    case 6:
        return through_pointer(&on_stack, 64, size);
    case 7:
        return through_pointer(&in_thread_storage, 8, size);
    case 8:
        return valloc(size);
#ifdef WITH_PVALLOC
    case 9:
        return pvalloc(size);
#endif
    case 10:
        return realloc(keep(NULL), size);
    default:
        return malloc(size);
    }
}

static void fail(size_t *old)
{
    void *out;
    long failed = !keep(malloc(too_much)) + !keep(calloc(too_much, 64)) +
                  !keep(realloc(keep(old), too_much)) + !through_pointer(&out, 3, 8);
    __atomic_add_fetch(&failures, failed, __ATOMIC_RELAXED);
}

static void step(uint64_t *seed)
{
    size_t **slot = &slots[random_below(seed, SLOTS)];
    size_t *block = __atomic_exchange_n(slot, NULL, __ATOMIC_ACQ_REL);
    unsigned kind = random_below(seed, KINDS + 2);
    if (kind < KINDS) {
        size_t size = FIRST_SIZE + 8 * (kind * 8 + random_below(seed, 8));
        block = keep(allocate(kind, block, size));
        *block = size;
        __atomic_add_fetch(&allocations, 1, __ATOMIC_RELAXED);
    } else if (kind == KINDS && block) {
        free(keep(realloc(block, nothing))); /* some allocators return a block for this */
        block = NULL;
    } else if (random_below(seed, 8) == 0) {
        fail(block);
    }
    free(__atomic_exchange_n(slot, block, __ATOMIC_ACQ_REL));
}

static void *work(void *number)
{
    uint64_t seed = (uintptr_t)number;
    pthread_barrier_wait(&gate);
    for (long i = 0; i < steps; i++)
        step(&seed);
    pthread_barrier_wait(&gate);
    pause();
    return NULL;
}

int main(int argc, char **argv)
{
    unsigned threads = argc > 1 ? atoi(argv[1]) : 1;
    steps = argc > 2 ? atol(argv[2]) : 1000;
    pthread_barrier_init(&gate, NULL, threads + 1);
    for (uintptr_t i = 0; i < threads; i++)
        pthread_create(&(pthread_t){0}, NULL, work, (void *)i);
    begin();
    pthread_barrier_wait(&gate);
    pthread_barrier_wait(&gate);

    long held[SIZES] = {0};
    for (size_t i = 0; i < SLOTS; i++)
        if (slots[i])
            held[(*slots[i] - FIRST_SIZE) / 8]++;
    for (size_t i = 0; i < SIZES; i++)
        book_size(FIRST_SIZE + 8 * i, held[i]);
    book("allocations", allocations);
    book("failures", failures);
    finish();
}
