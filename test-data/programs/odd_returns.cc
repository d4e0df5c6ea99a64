// A function that returns from a catch, and a signal handler that maps memory on a stack of its own
// while its thread is inside malloc.
#include "books.h"

#include <pthread.h>
#include <signal.h>
#include <sys/mman.h>

enum {
    CALLS = 100,
    STACK_SIZE = 65536
};
static char handles[CALLS];
static volatile int signals;

extern "C" __attribute__((noipa)) void *try_to_take(int number)
{
    if (number % 2 != 0)
        throw number;
    return &handles[number];
}

extern "C" __attribute__((noipa)) void *second_choice(int number)
{
    return &handles[number];
}

extern "C" __attribute__((noipa)) void *take(int number)
{
    try {
        return try_to_take(number);
    } catch (int) {
    }
    return second_choice(number);
}

extern "C" __attribute__((noipa)) void give(void *handle)
{
    keep(handle);
}

static void *map(size_t size)
{
    return mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
}

static void handle_signal(int)
{
    munmap(map(4096), 4096);
    signals = signals + 1;
}

static void *allocate_until_signalled(void *higher_stack)
{
    stack_t stack = {higher_stack, 0, STACK_SIZE};
    sigaltstack(&stack, nullptr);
    while (signals < CALLS)
        free(keep(malloc(100)));
    return nullptr;
}

int main()
{
    for (int i = 0; i < CALLS; i++)
        keep(take(i));

    struct sigaction action = {};
    action.sa_handler = handle_signal;
    action.sa_flags = SA_ONSTACK;
    sigaction(SIGUSR1, &action, nullptr);
    pthread_t thread;
    pthread_create(&thread, nullptr, allocate_until_signalled, map(STACK_SIZE));
    while (pthread_tryjoin_np(thread, nullptr) != 0) {
        usleep(1000);
        pthread_kill(thread, SIGUSR1);
    }
    book("taken", CALLS);
    finish();
}
