/* accumulate KIND: for each line of input, takes one more step's worth of a kind of resource and
 * prints how much of it is held by now, in bytes or as a count. */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

enum {
    STEP = 256 * 1024,
    PAGE = 4096
};

static const char *kind;
static size_t held;
static void *volatile kept;

static int is(const char *name)
{
    return strcmp(kind, name) == 0;
}

static void *map(size_t size, int protection, int flags, int descriptor)
{
    void *mapped = mmap(NULL, size, protection, flags, descriptor, 0);
    if (mapped == MAP_FAILED)
        abort();
    madvise(mapped, size, MADV_NOHUGEPAGE);
    return mapped;
}

static size_t take_heap(void)
{
    for (size_t i = 0; i < STEP / 1024; i++)
        kept = memset(malloc(1024 - sizeof(size_t)), 1, 1000); /* 1024 with its header */
    return STEP;
}

static size_t take_file(void)
{
    int file = memfd_create("pages", 0);
    if (ftruncate(file, STEP) != 0)
        abort();
    memset(map(STEP, PROT_READ | PROT_WRITE, MAP_SHARED, file), 1, STEP);
    close(file);
    return STEP;
}

static size_t take_stack(void)
{
    volatile char *below = alloca(held + STEP);
    for (size_t i = 0; i < held + STEP; i += PAGE)
        below[i] = 1;
    return STEP;
}

static void *idle(void *unused)
{
    pause();
    return unused;
}

static size_t take(void)
{
    pthread_t thread;
    if (is("heap") || is("thread-heap") || is("orphaned-heap"))
        return take_heap();
    if (is("file"))
        return take_file();
    if (is("stack"))
        return take_stack();
    if (is("anonymous")) {
        memset(map(STEP, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1), 1, STEP);
        return STEP;
    }
    if (is("virtual"))
        return map(STEP, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1) ? STEP : 0;
    if (is("mappings")) /* shared ones never merge */
        return map(PAGE, PROT_READ, MAP_SHARED | MAP_ANONYMOUS, -1) != NULL;
    if (is("descriptors"))
        return fopen("/dev/null", "r") != NULL;
    if (is("sockets"))
        return socket(AF_UNIX, SOCK_STREAM, 0) >= 0;
    if (is("threads"))
        return pthread_create(&thread, NULL, idle, NULL) == 0;
    return 0;
}

static void *serve(void *unused)
{
    char line[16];
    while (fgets(line, sizeof line, stdin)) {
        held += take();
        printf("%zu\n", held);
        fflush(stdout);
    }
    exit(0);
    return unused;
}

int main(int argc, char **argv)
{
    kind = argv[argc - 1];
    if (!is("thread-heap") && !is("orphaned-heap"))
        serve(NULL);
    pthread_t thread;
    pthread_create(&thread, NULL, serve, NULL);
    if (is("orphaned-heap"))
        pthread_exit(NULL);
    pthread_join(thread, NULL);
}
