/* requests threads|forks COUNT OLDER_SIZE: serves each request in a new process, or in a thread
 * that leaks one block. A thread's last act is to free a block of OLDER_SIZE from before, unless
 * that is 0. It exits with status 3. */
#include "books.h"

#include <pthread.h>
#include <sys/wait.h>

enum {
    LEAK_SIZE = 10024,
    MOST_OLDER = 1000
};

static void *serve(void *older)
{
    void *scratch[] = {keep(malloc(24)), keep(malloc(24)), keep(malloc(300))};
    keep(malloc(LEAK_SIZE));
    for (size_t i = 0; i < 3; i++)
        free(scratch[i]);
    free(older);
    return NULL;
}

static void in_thread(void *older)
{
    pthread_t thread;
    pthread_create(&thread, NULL, serve, older);
    pthread_join(thread, NULL);
}

static void in_process(void)
{
    if (fork() == 0) {
        free(keep(malloc(64)));
        _exit(0);
    }
    wait(NULL);
}

int main(int argc, char **argv)
{
    static void *older[MOST_OLDER];
    long count = argc > 3 ? atol(argv[2]) : 0;
    size_t older_size = argc > 3 ? atol(argv[3]) : 0;
    int has_threads = argc > 3 && strcmp(argv[1], "threads") == 0;
    for (long i = 0; older_size && i < count && i < MOST_OLDER; i++)
        older[i] = malloc(older_size);
    begin();
    for (long i = 0; i < count; i++)
        has_threads ? in_thread(i < MOST_OLDER ? older[i] : NULL) : in_process();
    book_size(LEAK_SIZE, has_threads ? count : 0);
    book("older", older_size ? count : 0);
    finish();
    return 3;
}
