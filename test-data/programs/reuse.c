/* Keeps a table full of blocks and replaces them flat out, while a thread frees what another made.
 * So every address changes hands all the time, and yet only lose() loses anything: LOST blocks of
 * LOST_SIZE, when a line arrives. With an argument, it then ends in that way. */
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    LOST = 200,
    LOST_SIZE = 10200,
    KEPT_SIZE = 10040,
    SLOTS = 64
};

static _Atomic(void *) table[SLOTS];
static atomic_long turns;

static void *replace(void *unused)
{
    for (;; usleep(20))
        free(atomic_exchange(&table[turns++ % SLOTS], calloc(1, KEPT_SIZE)));
    return unused;
}

static __attribute__((noipa)) void lose(void)
{
    for (int i = 0; i < LOST; i++, usleep(500)) {
        char *volatile block = calloc(1, LOST_SIZE);
        for (int at = 0; at < 6; at++)
            block[at] = "RDBQDS"[at] + 1; /* no file has that word */
    }
}

#ifdef __aarch64__
#define SAVED_REGISTER "x28"
#else
#define SAVED_REGISTER "r15"
#endif

/* Its block is known only to a register. */
static void *sleep_with_block(void *unused)
{
    register void *block __asm__(SAVED_REGISTER) = malloc(KEPT_SIZE + 16);
    char below[4096];
    for (;; pause()) {
        explicit_bzero(below, sizeof below);
        __asm__ volatile("" : "+r"(block));
    }
    return unused;
}

static void *end(void *how)
{
    if (strcmp(how, "exec") == 0)
        execl("/proc/self/exe", "reuse", "exit", NULL);
    if (strcmp(how, "exit") == 0)
        exit(7);
    kill(getpid(), atoi(how));
    return NULL;
}

int main(int argc, char **argv)
{
    pthread_t thread;
    pthread_create(&thread, NULL, replace, NULL);
    pthread_create(&thread, NULL, replace, NULL);
    pthread_create(&thread, NULL, sleep_with_block, NULL);
    if (argc == 1) {
        puts("ready");
        fflush(stdout);
        getchar();
    }
    lose();
    puts("done");
    fflush(stdout);
    if (argc > 1)
        pthread_create(&thread, NULL, end, argv[1]);
    for (;;)
        pause();
}
