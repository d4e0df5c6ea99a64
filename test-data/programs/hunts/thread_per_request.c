/* A leak of 55 B a request in serve(). The program frees no block from before the trace:
 * unknown_frees is 0. */
#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>
static void *serve(void *unused)
{
    char *volatile lost = malloc(55);
    lost = NULL;
    return lost;
}
int main(void)
{
    for (pthread_t thread;; usleep(5000)) {
        pthread_create(&thread, NULL, serve, NULL);
        pthread_join(thread, NULL);
    }
}
