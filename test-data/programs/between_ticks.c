/* Allocates and frees for most of the time between two of the kernel's ticks, and sleeps through
 * each tick. Before it is ready, it lets the ticks see it in its own code. */
#include "books.h"

#include <time.h>

static double seconds(struct timespec time)
{
    return time.tv_sec + time.tv_nsec / 1e9;
}

static double now(clockid_t clock)
{
    struct timespec time;
    clock_gettime(clock, &time);
    return seconds(time);
}

static void work_for(double duration)
{
    for (const double end = now(CLOCK_MONOTONIC) + duration; now(CLOCK_MONOTONIC) < end;)
        free(keep(malloc(100)));
}

int main(void)
{
    struct timespec tick;
    clock_getres(CLOCK_MONOTONIC_COARSE, &tick);
    work_for(0.6);
    dprintf(STDOUT_FILENO, "ready\n");
    for (;;) {
        for (const double last = now(CLOCK_MONOTONIC_COARSE); now(CLOCK_MONOTONIC_COARSE) == last;)
            usleep(50);
        work_for(0.6 * seconds(tick));
    }
}
