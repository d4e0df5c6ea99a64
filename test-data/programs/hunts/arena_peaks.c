/* RSS grows by about 8 MiB/s for half a minute, and nearly all of it is free inside the allocator.
 * Each worker in turn has a peak of 16 MiB, and the few small blocks that log_result() keeps, held
 * by `results`, pin those pages. The headline is that free memory, what pins it and what would cure
 * it, and not the 2 KiB/s that `results` gains.
 *
 * All workers start at once: a traced thread that starts another may wait for a second, while any
 * other tracer on the machine removes its probes. */
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
struct result {
    struct result *next;
    char text[48];
} * results;
__attribute__((noipa)) void log_result(void)
{
    struct result *result = calloc(1, sizeof *result);
    result->next = results, results = result;
}
static void *work(void *turn)
{
    void *parts[4096];
    sleep(2 * (unsigned long)turn);
    for (int i = 0; i < 4096; i++) {
        memset(parts[i] = malloc(4096), 1, 4096);
        if (i % 64 == 63)
            log_result();
    }
    for (int i = 0; i < 4096; i++)
        free(parts[i]);
    for (;;)
        pause();
}
int main(void)
{
    for (long i = 0; i < 15; i++)
        pthread_create(&(pthread_t){0}, NULL, work, (void *)i);
    for (;;)
        pause();
}
