/* slack SHAPE: leaves much memory free in its allocator. At each line of its input it then calls
 * whichever allocator's function gives that back, and says "ready" again.
 *
 *     peaks    Threads have a peak in turn, among which log_result keeps a few small blocks.
 *     buffers  Threads use large buffers in turn, which glibc comes to take from its arenas.
 *     burst    It frees nearly all that it took, and then calls the allocator no more. */
#include "books.h"

#include <dlfcn.h>
#include <pthread.h>
#include <semaphore.h>

enum {
    THREADS = 8,
    PARTS = 2048,
    PART_SIZE = 4096,
    BUFFER_SIZE = 8 << 20
};

struct result {
    struct result *next;
    char text[48];
} * results;

static sem_t rests;

__attribute__((noipa)) static void log_result(void)
{
    struct result *result = calloc(1, sizeof *result);
    result->next = results;
    results = result;
}

static void have_peak(int count, int parts_for_result)
{
    static void *volatile parts[THREADS * PARTS];
    for (int i = 0; i < count; i++) {
        parts[i] = memset(malloc(PART_SIZE), 1, PART_SIZE);
        if (i % parts_for_result == parts_for_result - 1)
            log_result();
    }
    for (int i = 0; i < count; parts[i++] = NULL)
        free(parts[i]);
}

static void *work(void *shape)
{
    if (strcmp(shape, "peaks") == 0)
        have_peak(PARTS, 64);
    for (int i = 0; i < 2 && strcmp(shape, "buffers") == 0; i++)
        free(keep(memset(keep(malloc(BUFFER_SIZE)), 1, BUFFER_SIZE)));
    sem_post(&rests);
    while (shape)
        pause();
    return NULL;
}

int main(int argc, char **argv)
{
    char *shape = argv[argc - 1];
    void (*release)(int) = dlsym(RTLD_DEFAULT, "MallocExtension_ReleaseFreeMemory")
                               ?: dlsym(RTLD_DEFAULT, "malloc_trim");
    sem_init(&rests, 0, 0);
    if (strcmp(shape, "burst") == 0)
        have_peak(THREADS * PARTS, THREADS * PARTS);
    for (int i = 0; i < THREADS && strcmp(shape, "burst") != 0; i++) {
        pthread_create(&(pthread_t){0}, NULL, work, shape);
        sem_wait(&rests);
    }
    begin();
    release(0);
    begin();
}
