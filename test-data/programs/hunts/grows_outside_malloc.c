/* RSS grows by 10 MiB/s outside the heap: about 50 MiB in five seconds. The headline says so, not
 * "Nothing grows". */
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>
int main(void)
{
    char *area = mmap(NULL, 1ul << 30, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    for (long i = 0; i < 1024; i++, usleep(100000)) {
        memset(area + (i << 20), 1, 1 << 20);
        if (i == 45) {
            void *volatile once = malloc(10);
            (void)once;
        }
    }
}
