/* Leaks one block from each shape of stack. A block's size says which. */
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <ucontext.h>
#include <unistd.h>

/* Keeps a function whole, and its last call from becoming a jump. */
#define FUNCTION __attribute__((noinline))
#define NO_TAIL_CALL() __asm__ volatile("")

void *volatile kept;
volatile int steps;

FUNCTION void leak(size_t size)
{
    kept = malloc(size); /* line: leak */
}

FUNCTION void plain(void)
{
    leak(1001); /* line: plain */
    NO_TAIL_CALL();
}

FUNCTION long take_token(void)
{
    return 77 + steps++;
}

FUNCTION void give_token(long token)
{
    steps -= token > 0;
}

FUNCTION void keep_token(void)
{
    steps += take_token() > 0;
}

FUNCTION void on_signal(int number)
{
    leak(number == SIGUSR1 ? 1002 : 1003);
    NO_TAIL_CALL();
}

FUNCTION void interrupted(int number)
{
    raise(number);
    NO_TAIL_CALL();
}

FUNCTION void realigned(size_t size)
{
    _Alignas(128) char aligned[128];
    char *variable = __builtin_alloca(size);
    __asm__ volatile("" : : "r"(aligned), "r"(variable) : "memory");
    leak(1004);
    NO_TAIL_CALL();
}

FUNCTION void *in_thread(void *unused)
{
    leak(1005);
    return unused;
}

FUNCTION void descend(int depth)
{
    if (depth == 0)
        leak(1006);
    else
        descend(depth - 1);
    steps++;
}

FUNCTION void pong(int depth);

FUNCTION void ping(int depth)
{
    if (depth == 0)
        leak(1007);
    else
        pong(depth);
    steps++;
}

FUNCTION void pong(int depth)
{
    ping(depth - 1);
    steps++;
}

FUNCTION void right(unsigned path);

/* Recursion in no regular order: each bit of `path` chooses the next function. */
FUNCTION void left(unsigned path)
{
    if (path == 1)
        leak(1013);
    else
        (path & 1 ? left : right)(path >> 1);
    steps++;
}

FUNCTION void right(unsigned path)
{
    (path & 1 ? left : right)(path >> 1);
    steps--;
}

FUNCTION void large_frame(void)
{
    char buffer[18000];
    memset(buffer, 1, sizeof buffer);
    __asm__ volatile("" : : "r"(buffer) : "memory");
    leak(1008);
    NO_TAIL_CALL();
}

/* Only the ends of this frame are ever in memory. */
FUNCTION void hollow_frame(void)
{
    char buffer[200000];
    __asm__ volatile("" : : "r"(buffer) : "memory");
    leak(1012);
    NO_TAIL_CALL();
}

FUNCTION void in_child(void)
{
    leak(1009);
    _exit(0);
}

FUNCTION void in_coroutine(void)
{
    leak(1010);
    NO_TAIL_CALL();
}

/* Its return address is the first byte of whatever follows it. */
FUNCTION __attribute__((noreturn)) void last_words(void)
{
    leak(1011);
    _exit(0);
}

FUNCTION void ends_in_a_call(void)
{
    last_words(); /* line: ends_in_a_call */
}

static char other_stack[1 << 16];

FUNCTION void run_coroutine(void)
{
    static ucontext_t outer;
    static ucontext_t inner;
    getcontext(&inner);
    inner.uc_stack = (stack_t){.ss_sp = other_stack, .ss_size = sizeof other_stack};
    inner.uc_link = &outer;
    makecontext(&inner, in_coroutine, 0);
    swapcontext(&outer, &inner);
}

int main(int argc, __attribute__((unused)) char **argv)
{
    plain(); /* line: main */
    keep_token();
    signal(SIGUSR1, on_signal);
    interrupted(SIGUSR1);
    sigaltstack(&(stack_t){.ss_sp = other_stack, .ss_size = sizeof other_stack}, NULL);
    sigaction(SIGUSR2, &(struct sigaction){.sa_handler = on_signal, .sa_flags = SA_ONSTACK}, NULL);
    interrupted(SIGUSR2);
    realigned((size_t)argc * 50);

    pthread_t thread;
    pthread_create(&thread, NULL, in_thread, NULL);
    pthread_join(thread, NULL);
    descend(argc * 30);
    ping(argc * 10);
    left((unsigned)argc * 0x1a72d);
    large_frame();
    hollow_frame();
    if (fork() == 0)
        in_child();
    wait(NULL);
    run_coroutine();
    ends_in_a_call();
}
