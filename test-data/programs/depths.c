/* depths DEEPEST COUNT: leaks COUNT blocks, each from 16 bytes further down the stack than the one
 * before, and starts again at DEEPEST bytes. It does so in its first thread and in one that is
 * already waiting; with a third argument also in a child, in a new program, and in a new thread
 * whose stack is the old one's and a little more. */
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
static pthread_t old_thread, heir;
static char **arguments;
static _Alignas(4096) char stack[256 << 10];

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

static pthread_t start_on_stack(size_t stack_size, void *(*run)(void *), size_t size)
{
    pthread_t thread;
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstack(&attributes, stack, stack_size);
    pthread_create(&thread, &attributes, run, (void *)size);
    return thread;
}

static void *succeed_old_thread(void *unused)
{
    pthread_join(old_thread, NULL);
    if (arguments[3])
        pthread_join(start_on_stack(sizeof stack, sweep, NEW_THREAD), NULL);
    return unused;
}

static void *wait_and_sweep(void *size)
{
    pthread_barrier_wait(&gate);
    pthread_barrier_wait(&gate);
    sweep(size);
    pthread_create(&heir, NULL, succeed_old_thread, NULL);
    pthread_barrier_wait(&gate);
    return NULL;
}

static void sweep_in_new_processes(char **argv)
{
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

    arguments = argv;
    pthread_barrier_init(&gate, NULL, 2);
    old_thread = start_on_stack(sizeof stack - 8192, wait_and_sweep, OLD_THREAD);
    pthread_barrier_wait(&gate);
    begin();
    sweep((void *)FIRST_THREAD);
    pthread_barrier_wait(&gate);
    pthread_barrier_wait(&gate);
    pthread_join(heir, NULL);
    book_size(FIRST_THREAD, count);
    book_size(OLD_THREAD, count);
    if (argc > 3)
        sweep_in_new_processes(argv);
    finish();
}
