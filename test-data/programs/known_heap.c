/* known_heap [TWIST...]: builds a heap with every kind of chunk in three arenas, prints its books
 * and glibc's, and waits for its input to end. Each twist is a function below. The books give the
 * blocks of each size that are held, and under "lost_SIZE" those that are lost. */
#include "vanishing.h"

#include <dlfcn.h>
#include <malloc.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#if !__GLIBC_PREREQ(2, 33)
#define mallinfo2 mallinfo
#endif

enum {
    PAGE = 4096,
    MAPPED = 200000,
    WORKERS = 2,
    CACHE_DEPTH = 7,
    MAX_CACHED = 1032,
    MAX_BLOCKS = 8192
};

static struct entry {
    size_t size;
    int is_lost;
} entries[MAX_BLOCKS];
static void **volatile held[MAX_BLOCKS];
static _Atomic size_t entry_count, cached_bytes, lead_bytes;
static pthread_barrier_t step;
static char **twists;

static int has_twist(const char *name)
{
    for (char **twist = twists; *twist; twist++)
        if (strcmp(*twist, name) == 0)
            return 1;
    return 0;
}

/* Clears what the allocator left in it, since a stale pointer would hold a lost block. */
static void **book(void **block, int is_lost)
{
    size_t size = malloc_usable_size(block), index = entry_count++;
    memset(block, 0, size < PAGE ? size : PAGE);
    entries[index] = (struct entry){size, is_lost};
    held[index] = is_lost ? NULL : block;
    if (((size_t *)block)[-1] & 2) /* mapped, perhaps with a gap before it */
        lead_bytes += ((size_t *)block)[-2];
    return block;
}

#define KEEP(block) book((block), 0)
#define LOSE(block) book((block), 1)

static void fill_cache_and_fast_bins(void)
{
    for (size_t size = MAX_CACHED; size >= 24; size -= 16) {
        void *volatile blocks[4 * CACHE_DEPTH];
        for (int i = 0; i < 4 * CACHE_DEPTH; i++)
            blocks[i] = malloc(size);
        for (int i = 0; i < 4 * CACHE_DEPTH; blocks[i++] = NULL)
            free(blocks[i]);
        cached_bytes += CACHE_DEPTH * (size + 8);
    }
}

static void keep_and_free(void)
{
    void *volatile gaps[100];
    for (size_t i = 0; i < 100; i++) {
        KEEP(malloc(i * 16));
        gaps[i] = malloc(1100 + i * 16);
        KEEP(memalign(64, 40));
    }
    for (size_t i = 0; i < 100; gaps[i++] = NULL)
        free(gaps[i]);
    for (size_t i = 0; has_twist("large") && i < 700; i++) /* more than one heap takes */
        KEEP(malloc(100000));
}

static void *lose(void *unused)
{
    void **list = NULL;
    for (int i = 0; i < 50; i++) {
        void **node = LOSE(malloc(3000));
        node[0] = list;
        node[1] = LOSE(malloc(3100));
        list = node;
    }
    for (int i = 0; i < 20; i++) {
        void **one = LOSE(malloc(3200)), **other = LOSE(malloc(3300));
        *one = other;
        *other = one;
    }
    LOSE(malloc(MAPPED));
    LOSE(memalign(16 * PAGE, 2 * MAPPED));
    return unused;
}

static void keep_mapped(void)
{
    for (size_t alignment = 16; alignment <= 64 * PAGE; alignment *= 2)
        KEEP(memalign(alignment, MAPPED));
    KEEP(realloc(malloc(MAPPED), 3 * MAPPED));
    KEEP(realloc(memalign(64, MAPPED), 3 * MAPPED));
    KEEP(realloc(memalign(4 * PAGE, MAPPED), 3 * MAPPED));
}

static void *work(void *unused)
{
    keep_and_free();
    fill_cache_and_fast_bins();
    pthread_barrier_wait(&step);
    while (!unused)
        pause();
    return unused;
}

static void grow(void)
{
    for (int i = 0; i < 40; i++)
        KEEP(malloc(100000));
}

/* The main arena has to go on in mappings. */
static void blocked_break(void)
{
    mmap((char *)sbrk(0) + PAGE, PAGE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0);
    grow();
}

/* The program's own memory lies inside the main arena, and has the only pointer to a block. */
static void own_sbrk(void)
{
    void **own = sbrk(1000);
    own[100] = KEEP(malloc(5000));
    held[entry_count - 1] = NULL;
    grow();
}

static void split_regions(void)
{
    for (size_t size = 100000; size <= MAPPED; size += 100000) {
        void **block = KEEP(malloc(size));
        void **page = (void **)(((uintptr_t)block + 4 * PAGE) & -PAGE);
        *page = KEEP(malloc(5000));
        held[entry_count - 1] = NULL;
        mprotect(page, PAGE, PROT_READ);
    }
}

/* Other data that looks like a mapped block's header, and has the only pointer to a block. */
static void false_header(void)
{
    size_t *own = mmap(NULL, 64 * PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    own[PAGE + 1] = 16 * PAGE + 2;
    own[PAGE + 100] = (size_t)KEEP(malloc(5000));
    held[entry_count - 1] = NULL;
}

static void second_libc(void)
{
    void *(*other_malloc)(size_t) = dlsym(dlmopen(LM_ID_NEWLM, "libc.so.6", RTLD_NOW), "malloc");
    for (int i = 0; i < 40; i++)
        KEEP(other_malloc(100000));
}

static void overflow(void)
{
    char *volatile block = (char *)held[20];
    memset(block + malloc_usable_size(block), 'x', 8);
}

static void write_after_free(void)
{
    void *volatile *volatile block = malloc(24);
    free((void *)block);
    *block = (void *)0x1234;
}

/* What another release might do: the thread's cache is a block of an unknown size. */
static void strange_cache(void)
{
    void **stranger = KEEP(malloc(5000));
    void **thread_pointer = __builtin_thread_pointer();
#ifdef __aarch64__
    thread_pointer += 32; /* the variables are above it */
#endif
    for (void **word = thread_pointer - 32; word < thread_pointer; word++)
        if (*word > (void *)held && *word < sbrk(0) && ((size_t *)*word)[-1] == 0x291)
            *word = memset(*word, 0, 640) ? stranger : NULL;
}

/* Only the child's own thread is left, with the caches of all. */
static void in_child(void)
{
    if (fork() != 0)
        _exit(wait(NULL) < 0);
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    grow();
}

static void print_books(void)
{
    struct mallinfo2 info = mallinfo2();
    for (size_t i = 0; i < entry_count; i++) {
        size_t count = 0, first = i;
        for (size_t k = entry_count; k-- > 0;)
            if (entries[k].size == entries[i].size && entries[k].is_lost == entries[i].is_lost)
                count++, first = k;
        if (first == i)
            printf("%s%zu %zu\n", entries[i].is_lost ? "lost_" : "", entries[i].size, count);
    }
    printf("uordblks %zu\nfordblks %zu\nhblks %zu\nhblkhd %zu\n", (size_t)info.uordblks,
           (size_t)info.fordblks, (size_t)info.hblks, (size_t)info.hblkhd);
    printf("cached %zu\nleads %zu\npid %d\ndone\n", cached_bytes, lead_bytes, getpid());
}

#define TWIST(name) (has_twist(#name) ? name() : (void)0)

int main(int argc, char **argv)
{
    static char output[BUFSIZ];
    setvbuf(stdout, output, _IOLBF, sizeof output);
    twists = argv + (argc > 0);
    mallopt(M_MMAP_THRESHOLD, MAPPED - PAGE);
    keep_and_free();
    keep_mapped();
    TWIST(own_sbrk);
    TWIST(blocked_break);
    TWIST(split_regions);
    TWIST(false_header);
    TWIST(second_libc);
    run_and_vanish(lose);

    pthread_attr_t small;
    pthread_attr_init(&small);
    pthread_attr_setstacksize(&small, 16 * PAGE);
    pthread_barrier_init(&step, NULL, 2);
    for (int i = 0; i < WORKERS && !has_twist("strange_cache"); i++) {
        pthread_create(&(pthread_t){0}, &small, work, NULL);
        pthread_barrier_wait(&step);
    }
    TWIST(in_child);
    fill_cache_and_fast_bins();
    TWIST(strange_cache);
    TWIST(write_after_free);
    print_books();
    TWIST(overflow);
    printf("ready\n");
    _exit((int)read(STDIN_FILENO, output, 1));
}
