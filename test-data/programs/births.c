/* births [leaderless]: keeps starting threads until it is told to begin, and starts more after.
 * Every thread then leaks one block and frees one that the first thread made for it. */
#include "books.h"

#include <poll.h>
#include <pthread.h>

enum {
    LEAK_SIZE = 10008,
    GIFT_SIZE = 10016,
    AT_ONCE = 48,
    LATER = 16
};

static struct worker {
    pthread_t thread;
    int exists, must_retire;
    void *gift;
} workers[AT_ONCE + LATER];

static void *work(void *argument)
{
    struct worker *self = argument;
    while (!__atomic_load_n(&self->gift, __ATOMIC_ACQUIRE)) {
        if (__atomic_load_n(&self->must_retire, __ATOMIC_ACQUIRE))
            return NULL;
        usleep(1000);
    }
    free(self->gift);
    return keep(malloc(LEAK_SIZE));
}

static void replace(struct worker *worker)
{
    __atomic_store_n(&worker->must_retire, 1, __ATOMIC_RELEASE);
    if (worker->exists)
        pthread_join(worker->thread, NULL);
    *worker = (struct worker){.exists = 1};
    pthread_create(&worker->thread, NULL, work, worker);
}

static void *lead(void *unused)
{
    for (int i = 0; i < AT_ONCE; i++)
        replace(&workers[i]);
    say("ready\n");
    for (int i = 0; poll(&(struct pollfd){STDIN_FILENO, POLLIN, 0}, 1, 0) == 0; i++)
        replace(&workers[i % AT_ONCE]);
    wait_for_line();

    for (int i = 0; i < AT_ONCE + LATER; i++) {
        if (i >= AT_ONCE)
            replace(&workers[i]);
        __atomic_store_n(&workers[i].gift, malloc(GIFT_SIZE), __ATOMIC_RELEASE);
    }
    for (int i = 0; i < AT_ONCE + LATER; i++)
        pthread_join(workers[i].thread, NULL);
    book_size(LEAK_SIZE, AT_ONCE + LATER);
    finish();
    exit(0);
    return unused;
}

int main(int argc, char **argv)
{
    (void)argv;
    if (argc == 1)
        lead(NULL);
    pthread_create(&(pthread_t){0}, NULL, lead, NULL);
    pthread_exit(NULL);
}
