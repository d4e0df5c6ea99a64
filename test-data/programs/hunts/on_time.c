/* For LD_PRELOAD. Each sleep of a thread ends that long after the last one was due to end, so a
 * loop keeps the pace that its source gives, however long it works or waits for a processor. */
#include <errno.h>
#include <time.h>
#include <unistd.h>

#define SECOND 1000000000L

int nanosleep(const struct timespec *length, struct timespec *left)
{
    static __thread struct timespec due __attribute__((tls_model("initial-exec")));
    if (due.tv_sec == 0)
        clock_gettime(CLOCK_MONOTONIC, &due);
    long nanoseconds = due.tv_nsec + length->tv_nsec;
    due.tv_sec += length->tv_sec + nanoseconds / SECOND;
    due.tv_nsec = nanoseconds % SECOND;
    while (clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &due, NULL) == EINTR)
        continue;
    return 0;
}

int usleep(useconds_t microseconds)
{
    return nanosleep(&(struct timespec){microseconds / 1000000, microseconds % 1000000 * 1000L},
                     NULL);
}
