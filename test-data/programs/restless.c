/* restless MAIN: does all that could go wrong while its allocator is patched, and aborts if
 * anything does. Its threads race to allocate and check every block, start threads and children,
 * take signals, and sleep in calls that must not be interrupted. As C++ it throws too.
 *
 * MAIN is what the first thread does, which is the one that a sampler borrows: allocate, compute,
 * read, sleep, epoll or suspend. Each line of input is answered with "alive" once every thread has
 * made progress. */
#include "books.h"

#include <errno.h>
#include <malloc.h>
#include <pthread.h>
#include <signal.h>
#include <sys/epoll.h>
#include <sys/wait.h>
#include <time.h>
#ifdef __cplusplus
#include <new>
#endif

#define CHECK(condition)                                           \
    do {                                                           \
        if (!(condition)) {                                        \
            fprintf(stderr, "restless: not so: %s\n", #condition); \
            abort();                                               \
        }                                                          \
    } while (0)

enum {
    SLOTS = 256,
    MOST_THREADS = 16
};

struct block {
    uint32_t size;
    unsigned char fill, is_from_new;
};

static struct block *slots[SLOTS];
static volatile unsigned long progress[MOST_THREADS];
static int for_read[2], for_epoll[2];
static pthread_t threads[MOST_THREADS], first_thread;
static volatile sig_atomic_t wake_ups;
static volatile size_t too_much = SIZE_MAX / 4;

static void check_block(const struct block *block, size_t size, unsigned char fill)
{
    for (size_t i = sizeof *block; i < size; i += 7)
        CHECK(((const unsigned char *)block)[i] == fill);
}

static void release(struct block *block)
{
    if (block)
        check_block(block, block->size, block->fill);
#ifdef __cplusplus
    if (block && block->is_from_new)
        return ::operator delete(block, block->size);
#endif
    free(block);
}

static void *allocate_aligned(unsigned kind, size_t size)
{
    void *block = NULL;
    if (kind == 0)
        CHECK(posix_memalign(&block, 64, size) == 0);
    else
        block = kind == 1 ? memalign(64, size) : aligned_alloc(64, (size + 63) / 64 * 64);
    CHECK((uintptr_t)keep(block) % 64 == 0);
    return block;
}

static struct block *allocate(unsigned kind, struct block *old, size_t size)
{
    if (kind < 2 && old && !old->is_from_new) {
        struct block *block = (struct block *)realloc(old, size);
        check_block(block, size < block->size ? size : block->size, block->fill);
        return block;
    }
    release(old);
    if (kind == 2) {
        struct block *block = (struct block *)keep(calloc(size, 1));
        check_block(block, size, 0);
        return block;
    }
#ifdef __cplusplus
    if (kind == 9)
        return (struct block *)::operator new(size);
#endif
    return (struct block *)(kind >= 3 && kind < 6 ? allocate_aligned(kind - 3, size)
                                                  : malloc(size));
}

static void fail_to_allocate(void)
{
    errno = 0;
    CHECK(!keep(malloc(too_much)) && errno == ENOMEM);
#ifdef THROWS
    try {
        keep(::operator new(too_much));
        CHECK(false);
    } catch (const std::bad_alloc &) {
    }
#endif
}

static void churn(uint64_t *seed, int steps)
{
    for (int step = 0; step < steps; step++) {
        struct block **slot = &slots[random_below(seed, SLOTS)];
        unsigned kind = random_below(seed, 10);
        size_t size = sizeof **slot + random_below(seed, 200);
        struct block *block =
            allocate(kind, __atomic_exchange_n(slot, NULL, __ATOMIC_ACQ_REL), size);
        unsigned char fill = (unsigned char)*seed;
        memset(block, fill, size);
        block->size = (uint32_t)size;
        block->is_from_new = kind == 9;
        release(__atomic_exchange_n(slot, block, __ATOMIC_ACQ_REL));
    }
}

static __thread uint64_t own_seed;

static void keep_allocating(void)
{
    churn(&own_seed, 500);
    if (random_below(&own_seed, 64) == 0)
        fail_to_allocate();
    usleep(50);
}

static void *allocate_briefly(void *seed)
{
    churn((uint64_t *)seed, 20);
    return NULL;
}

static void start_thread(void)
{
    pthread_t thread;
    CHECK(pthread_create(&thread, NULL, allocate_briefly, &own_seed) == 0);
    pthread_join(thread, NULL);
    usleep(1000);
}

/* Not every allocator can be used in the child of a process with threads. */
static void start_child(void)
{
    pid_t child = fork();
    if (child == 0) {
#ifdef CHILD_ALLOCATES
        churn(&own_seed, 200);
#endif
        usleep(5000);
        _exit(7);
    }
    int status;
    CHECK(waitpid(child, &status, 0) == child && WIFEXITED(status) && WEXITSTATUS(status) == 7);
    usleep(10000);
}

/* The registers that a system call takes or clobbers, the carry flag and the red zone. */
static void compute(void)
{
    long wrong;
    __asm__ volatile("sub $256, %%rsp; movq $77, -8(%%rsp); mov $300000, %%r12d\n"
                     ".set n, 1; .irp r, rax, rbx, rcx, rdx, rsi, rdi, r8, r9, r10, r11\n"
                     "movabs $n * 0x101010101010101, %%\\r; .set n, n + 1; .endr\n"
                     "stc; 1: dec %%r12d; jnz 1b; setnc %%r12b\n"
                     ".set n, 1; .irp r, rax, rbx, rcx, rdx, rsi, rdi, r8, r9, r10, r11\n"
                     "movabs $n * 0x101010101010101, %%r13; xor %%\\r, %%r13; or %%r13, %%r12\n"
                     ".set n, n + 1; .endr\n"
                     "mov -8(%%rsp), %%rax; xor $77, %%rax; or %%r12, %%rax; add $256, %%rsp"
                     : "=a"(wrong)
                     :
                     : "rbx", "rcx", "rdx", "rsi", "rdi", "r8", "r9", "r10", "r11", "r12", "r13",
                       "cc");
    CHECK(wrong == 0);
}

static void wait_in_read(void)
{
    char byte = 0;
    CHECK(read(for_read[0], &byte, 1) == 1 && byte == 'r');
}

static void wait_in_sleep(void)
{
    struct timespec before, after, length = {0, 20000000};
    clock_gettime(CLOCK_MONOTONIC, &before);
    CHECK(nanosleep(&length, NULL) == 0);
    clock_gettime(CLOCK_MONOTONIC, &after);
    CHECK((after.tv_sec - before.tv_sec) * 1000000000 + after.tv_nsec - before.tv_nsec >= 20000000);
}

/* Only a recorder that is killed while it holds us may leave an EINTR. */
static void wait_in_epoll(void)
{
    static int set = -1;
    struct epoll_event event = {EPOLLIN, {0}};
    if (set < 0)
        epoll_ctl(set = epoll_create1(0), EPOLL_CTL_ADD, for_epoll[0], &event);
    int count;
    while ((count = epoll_wait(set, &event, 1, -1)) < 0 && errno == EINTR)
        say("interrupted\n");
    char byte;
    CHECK(count == 1 && read(for_epoll[0], &byte, 1) == 1);
}

/* A wake-up that is lost leaves it asleep for good. */
static void wait_in_suspend(void)
{
    sigset_t mask;
    pthread_sigmask(SIG_BLOCK, NULL, &mask);
    sigdelset(&mask, SIGUSR2);
    for (int seen = wake_ups; wake_ups == seen;)
        sigsuspend(&mask);
}

static const struct task {
    const char *name;
    void (*step)(void);
    int takes_signals;
} tasks[] = {
    {"allocate", keep_allocating, 1}, {"allocate", keep_allocating, 1},
    {"threads", start_thread, 1},     {"children", start_child, 0},
    {"compute", compute, 1},          {"read", wait_in_read, 0},
    {"sleep", wait_in_sleep, 0},      {"epoll", wait_in_epoll, 0},
    {"suspend", wait_in_suspend, 0},
};

enum {
    TASKS = sizeof tasks / sizeof *tasks
};

static void *run_task(void *which)
{
    const struct task *task = (const struct task *)which;
    static char alternate_stacks[TASKS][65536];
    stack_t stack = {alternate_stacks[task - tasks], 0, sizeof *alternate_stacks};
    if (task == tasks)
        sigaltstack(&stack, NULL);
    sigset_t mask, now;
    sigemptyset(&mask);
    sigemptyset(&now);
    sigaddset(&mask, SIGUSR2);
    if (!task->takes_signals)
        sigaddset(&mask, SIGPROF);
    pthread_sigmask(SIG_SETMASK, &mask, NULL);
    own_seed = (uint64_t)(task - tasks);
    for (;; progress[task - tasks]++) {
        task->step();
        if (task->step == compute && !pthread_equal(pthread_self(), first_thread))
            usleep(2000);
        pthread_sigmask(SIG_BLOCK, NULL, &now);
        CHECK(memcmp(&now, &mask, sizeof(uint64_t)) == 0);
    }
}

/* It lingers, so that a hold often finds a signal's frame on the stack. */
static void take_signal(int number)
{
    if (number == SIGUSR2)
        wake_ups = wake_ups + 1;
    for (volatile int i = 0; i < 20000;)
        i = i + 1;
}

static void *send_signals(void *unused)
{
    for (;; usleep(300))
        for (size_t i = 0; i < TASKS; i++)
            if (tasks[i].takes_signals)
                pthread_kill(threads[i], SIGPROF);
    return unused;
}

static void await_progress(size_t task, unsigned long before)
{
    for (int tries = 0; progress[task] == before; tries++) {
        if (tries == 20000)
            dprintf(STDERR_FILENO, "restless: `%s` is stuck\n", tasks[task].name);
        usleep(1000);
    }
}

static void *answer(void *unused)
{
    say("ready\n");
    for (char line; read(STDIN_FILENO, &line, 1) == 1; say("alive\n")) {
        unsigned long before[TASKS];
        for (size_t i = 0; i < TASKS; i++)
            before[i] = progress[i];
        CHECK(write(for_read[1], "r", 1) == 1 && write(for_epoll[1], "e", 1) == 1);
        pthread_kill(threads[TASKS - 1], SIGUSR2);
        for (size_t i = 0; i < TASKS; i++)
            await_progress(i, before[i]);
    }
    _exit(0);
    return unused;
}

int main(int argc, char **argv)
{
    CHECK(argc == 2 && pipe(for_read) == 0 && pipe(for_epoll) == 0);
    struct sigaction action;
    memset(&action, 0, sizeof action);
    action.sa_handler = take_signal;
    action.sa_flags = SA_ONSTACK;
    sigaction(SIGPROF, &action, NULL);
    sigaction(SIGUSR2, &action, NULL);
    sigaddset(&action.sa_mask, SIGPROF);
    sigaddset(&action.sa_mask, SIGUSR2);
    pthread_sigmask(SIG_BLOCK, &action.sa_mask, NULL);

    first_thread = pthread_self();
    const struct task *own = NULL;
    for (size_t i = 0; i < TASKS; i++) {
        threads[i] = pthread_self();
        if (!own && strcmp(tasks[i].name, argv[1]) == 0)
            own = &tasks[i];
        else
            pthread_create(&threads[i], NULL, run_task, (void *)&tasks[i]);
    }

    pthread_t helper;
    pthread_create(&helper, NULL, send_signals, NULL);
    pthread_create(&helper, NULL, answer, NULL);
    CHECK(own);
    run_task((void *)own);
}
