/* relay COUNT: starts COUNT threads, one after another. Each allocates a block and ends, and the
 * first thread frees it. Only one block is leaked, by the first thread. */
#include "books.h"

#include <pthread.h>

enum {
    PASSED_ON = 10008,
    LEAKED = 10016
};

static void *allocate(void *size)
{
    return malloc((size_t)size);
}

int main(int argc, char **argv)
{
    begin();
    keep(malloc(LEAKED));
    for (long i = argc > 1 ? atol(argv[1]) : 0; i > 0; i--) {
        pthread_t thread;
        void *block;
        pthread_create(&thread, NULL, allocate, (void *)PASSED_ON);
        pthread_join(thread, &block);
        free(block);
    }
    book_size(LEAKED, 1);
    finish();
}
