/* depths DEEPEST COUNT: leaks COUNT blocks, each from 16 bytes further down the stack than the one
 * before, and starts again at DEEPEST bytes. It does so in its first thread and in one that is
 * already waiting; with a third argument also in a new thread, a child and a new program. */
#include "books.h"

#include <alloca.h>
#include <pthread.h>
#include <sys/wait.h>

enum {
    FIRST_THREAD = 10008,
    OLD_THREAD = 10016,
    NEW_THREAD = 10024,
    CHILD = 10032,
    NEW_PROGRAM = 10040,
    STEP = 16
};

static long deepest, count;
static pthread_barrier_t gate;

static __attribute__((noipa)) void leak_at(long depth, size_t size)
{
    memset(keep(alloca(depth + 1)), 0, depth + 1);
    keep(malloc(size));
}

static __attribute__((noipa)) void *sweep(void *size)
{
    for (long i = 0; i < count; i++)
        leak_at(i * STEP % deepest, (size_t)size);
    return NULL;
}

static void *wait_and_sweep(void *size)
{
    pthread_barrier_wait(&gate);
    pthread_barrier_wait(&gate);
    return keep(sweep(size));
}

static void sweep_in_descendants(char **argv)
{
    pthread_t thread;
    pthread_create(&thread, NULL, sweep, (void *)NEW_THREAD);
    pthread_join(thread, NULL);
    if (fork() == 0)
        _exit(sweep((void *)CHILD) != NULL);
    wait(NULL);
    if (fork() == 0)
        execle(argv[0], argv[0], argv[1], argv[2], "again", NULL, (char *[]){NULL});
    wait(NULL);
    for (size_t size = NEW_THREAD; size <= NEW_PROGRAM; size += 8)
        book_size(size, count);
}

int main(int argc, char **argv)
{
    deepest = atol(argv[1]);
    count = atol(argv[2]);
    if (argc > 3 && strcmp(argv[3], "again") == 0)
        return sweep((void *)NEW_PROGRAM) != NULL;

    pthread_t thread;
    pthread_barrier_init(&gate, NULL, 2);
    pthread_create(&thread, NULL, wait_and_sweep, (void *)OLD_THREAD);
    pthread_barrier_wait(&gate);
    begin();
    sweep((void *)FIRST_THREAD);
    pthread_barrier_wait(&gate);
    pthread_join(thread, NULL);
    book_size(FIRST_THREAD, count);
    book_size(OLD_THREAD, count);
    if (argc > 3)
        sweep_in_descendants(argv);
    finish();
}
