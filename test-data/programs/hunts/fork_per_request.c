/* The parent leaks 1,000 B a request in remember(). What a child frees or holds ends with the
 * child: the peak and what is "held" count one child's 30,000 B at most. */
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>
void *volatile sink;
__attribute__((noipa)) static void remember(void)
{
    sink = malloc(1000);
}
int main(void)
{
    for (;; usleep(10000)) {
        remember();
        void *request = sink = malloc(64);
        if (fork() == 0) {
            free(request);
            sink = malloc(30000);
            _exit(0);
        }
        wait(NULL);
        free(request);
    }
}
