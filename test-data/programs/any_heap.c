/* any_heap SLOTS [resting|damaged]: for any allocator. Four threads take, resize and free each
 * other's blocks without end, or until the heap is well used. It prints the address of its books,
 * which have the usable bytes in use. It loses only what it plants at the start, and that alone is
 * text.
 *
 * Only its parent points to a child, so a scan that takes a parent for free finds the child lost.
 */
#include "books.h"
#include "vanishing.h"

#include <malloc.h>
#include <stdatomic.h>

enum {
    THREADS = 4,
    PLANTED = 2000,
    ZEROED_WORDS = 16, /* so that no other block is text */
    MOST_SLOTS = 100000,
    ROUNDS_TO_WARM_UP = 5
};

struct parent {
    void *volatile child;
};

static _Atomic(struct parent *) table[MOST_SLOTS];
static struct {
    atomic_size_t in_use;
    atomic_size_t in_doubt; /* how far the calls under way can take the heap from that */
} books;
static uint32_t slots;
static int rests;
static pthread_barrier_t warm;

/* All calls go through here. With a size of 0 it frees. */
static void *resize(void *block, size_t size, size_t alignment)
{
    const size_t old = block ? malloc_usable_size(block) : 0;
    const size_t doubt = old + 2 * (size + alignment);
    books.in_doubt += doubt;
    if (size == 0)
        free(block);
    else if (alignment == 0 || posix_memalign(&block, alignment, size) != 0)
        block = realloc(block, size);
    const size_t usable = size > 0 ? malloc_usable_size(block) : 0;
    for (size_t i = old > 0; i < ZEROED_WORDS && (i + 1) * sizeof i <= usable; i++)
        ((size_t *)block)[i] = 0;
    books.in_use += usable - old;
    books.in_doubt -= doubt;
    return size > 0 ? block : NULL;
}

static size_t some_size(uint64_t *seed)
{
    static const uint32_t limits[] = {24, 100, 100, 100, 300, 300, 1000, 1000, 3000, 20000};
    return 8 +
           random_below(seed, random_below(seed, 500) ? limits[random_below(seed, 10)] : 700000);
}

static struct parent *make(uint64_t *seed)
{
    const size_t alignment = random_below(seed, 50) ? 0 : 32U << random_below(seed, 9);
    struct parent *parent = resize(NULL, some_size(seed), alignment);
    parent->child = resize(NULL, 8 + random_below(seed, 40), 0);
    return parent;
}

static void change(uint64_t *seed)
{
    struct parent *parent = atomic_exchange(&table[random_below(seed, slots)], NULL);
    if (!parent)
        parent = make(seed);
    else if (random_below(seed, 4) == 0)
        parent = resize(parent, some_size(seed), 0);
    if ((parent = atomic_exchange(&table[random_below(seed, slots)], parent))) {
        resize(parent->child, 0, 0);
        resize(parent, 0, 0);
    }
}

static void *work(void *number)
{
    uint64_t seed = (uintptr_t)number;
    for (uint32_t i = 0; i < slots * ROUNDS_TO_WARM_UP / THREADS; i++)
        change(&seed);
    pthread_barrier_wait(&warm);
    for (;;)
        rests ? (void)pause() : change(&seed);
    return NULL;
}

static void *plant(void *unused)
{
    uint64_t seed = 0;
    for (int i = 0; i < PLANTED; i++) {
        const size_t size = i % 200 ? 64 + random_below(&seed, 1000) : 300000;
        keep(memset(resize(NULL, size, 0), 'x', 64));
    }
    return unused;
}

/* It writes to blocks that it has freed, and before some that it has not. */
static void damage(void)
{
    static uint64_t *volatile blocks[100];
    for (int i = 0; i < 100; i++)
        blocks[i] = malloc(6000);
    for (int i = 0; i < 100; i += 2)
        free(blocks[i]);
    for (int i = 0; i < 100; i += 2)
        blocks[i][0] = blocks[i + 1][-1] = 0x1234123412341234;
}

int main(int argc, char **argv)
{
    slots = (uint32_t)strtoul(argv[1], NULL, 10);
    rests = argc > 2;
    run_and_vanish(plant);
    pthread_barrier_init(&warm, NULL, THREADS + 1);
    for (uintptr_t i = 1; i <= THREADS; i++)
        pthread_create(&(pthread_t){0}, NULL, work, (void *)i);
    pthread_barrier_wait(&warm);
    if (rests && strcmp(argv[2], "damaged") == 0)
        damage();
    book("planted", PLANTED);
    book("books", (long)&books);
    book("in_use", (long)books.in_use);
    finish();
}
