/* crowd THREADS PROCESSES: so many idle threads in each of so many processes, which all end with
 * the first. For each line of input, that one starts and joins 1,000 threads, and prints the CPU
 * time that one took in nanoseconds. If the line is empty, each leaks a block. */
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <time.h>
#include <unistd.h>

enum {
    BIRTHS = 1000,
    LEAK_SIZE = 10008
};

static void *rest(void *unused)
{
    while (!unused)
        pause();
    return unused;
}

static void *leak(void *wanted)
{
    return wanted ? malloc(LEAK_SIZE) : NULL;
}

static long cpu_time(void)
{
    struct timespec now;
    clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &now);
    return now.tv_sec * 1000000000 + now.tv_nsec;
}

int main(int argc, char **argv)
{
    int is_first = 1;
    for (int processes = atoi(argv[argc - 1]); is_first && processes > 1; processes--)
        is_first = fork() != 0;
    pthread_attr_t small;
    pthread_attr_init(&small);
    pthread_attr_setstacksize(&small, 65536);
    pthread_t thread;
    for (int threads = atoi(argv[1]); threads > 1; threads--)
        if (pthread_create(&thread, &small, rest, NULL) != 0)
            abort();
    if (!is_first) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        rest(NULL);
    }

    setlinebuf(stdout);
    puts("ready");
    for (char line[16]; fgets(line, sizeof line, stdin);) {
        long start = cpu_time();
        for (int i = 0; i < BIRTHS; i++) {
            pthread_create(&thread, &small, leak, line[0] == '\n' ? line : NULL);
            pthread_join(thread, NULL);
        }
        printf("%ld\n", (cpu_time() - start) / BIRTHS);
    }
}
