/* Keeps blocks from every kind of place that a scan can name, each in a number of its own. It says
 * "ready", and at each line of input adds 100 notes to `server.notes` and loses 50 orders.
 * It needs library.c, linked in or as a shared library. */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <unistd.h>

#define KEPT __attribute__((used)) /* though nothing reads it */

struct client {
    struct client *next;
    char *query;
    long counters[9];
};

typedef struct {
    long id[20];
    char *label;
} order;

struct note {
    struct note *next;
    int length;
    char bytes[];
};

struct point {
    double x, y, z, w, u, v;
};

struct handle; /* only library.c knows it */
struct handle *open_handle(void);
void fill_library(void);

struct {
    long settings[40];
    struct client *clients;
    struct {
        long hits[20];
        order *latest;
    } stats;
    struct note *notes;
} server;

KEPT void *table[3000];
KEPT struct point *points;
KEPT struct handle *handle;
KEPT long *inside;
__thread struct client *current;
static void *volatile twin;
static pthread_barrier_t started;

static char *make_text(size_t length)
{
    return memset(calloc(1, length + 1), 't', length);
}

static void *chain(int count, size_t size)
{
    void **head = NULL;
    while (count-- > 0) {
        void **link = calloc(1, size);
        *link = head;
        head = link;
    }
    return head;
}

__attribute__((noinline)) static order *make_order(void)
{
    order *made = calloc(1, sizeof *made);
    made->id[0] = 7;
    made->label = make_text(300);
    return made;
}

__attribute__((noinline)) static void remember(void)
{
    static void *volatile memo;
    memo = chain(13, 1000);
    (void)memo;
}

static void *work(void *unused)
{
    pthread_setname_np(pthread_self(), "worker");
    void *volatile local = chain(17, 2000);
    current = chain(5, sizeof *current);
    pthread_barrier_wait(&started);
    while (local)
        pause();
    return unused;
}

static void *fill(void *unused)
{
    for (int i = 0; i < 200; i++) {
        struct client *client = calloc(1, sizeof *client);
        *client = (struct client){server.clients, make_text(500)};
        server.clients = client;
    }
    for (int i = 0; i < 3000; i += 2)
        table[i] = calloc(1, i % 3 ? 200 : 264);
    server.stats.latest = make_order();
    points = calloc(100, sizeof *points);
    handle = open_handle();
    inside = (long *)calloc(1, 3000) + 10;
    twin = chain(3, 4000);
    remember();
    return unused;
}

static void *fill_elsewhere(void *unused)
{
    struct epoll_event event = {EPOLLIN, {.ptr = chain(19, 5000)}};
    int ends[2];
    if (pipe(ends) != 0 || epoll_ctl(epoll_create1(0), EPOLL_CTL_ADD, ends[0], &event) != 0)
        abort();
    void **page = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    *page = chain(23, 6000);
    return unused;
}

static void *grow(void *unused)
{
    for (int i = 0; i < 100; i++) {
        struct note *note = calloc(1, sizeof *note + 700);
        note->next = server.notes;
        server.notes = note;
    }
    for (int i = 0; i < 50; i++)
        make_order();
    return unused;
}

/* On a stack that is gone afterwards, with its stale pointers. */
static void run_apart(void *(*function)(void *))
{
    const size_t size = 1 << 18;
    void *stack = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    pthread_attr_t attributes;
    pthread_t thread;
    pthread_attr_init(&attributes);
    pthread_attr_setstack(&attributes, stack, size);
    pthread_create(&thread, &attributes, function, NULL);
    pthread_join(thread, NULL);
    munmap(stack, size);
}

int main(void)
{
    pthread_t worker;
    pthread_barrier_init(&started, NULL, 2);
    pthread_create(&worker, NULL, work, NULL);
    pthread_barrier_wait(&started);
    current = chain(6, sizeof *current);
    fill_library();
    run_apart(fill);
    run_apart(fill_elsewhere);
    do {
        run_apart(grow);
        puts("ready");
        fflush(stdout);
    } while (getchar() != EOF);
}
