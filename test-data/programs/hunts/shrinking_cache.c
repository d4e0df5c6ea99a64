/* No leak. Each step replaces a large entry of a full ring with a small one, so the heap and `ring`
 * shrink. */
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
char *ring[20000];
int main(int argc, char **argv)
{
    size_t old = argc > 1 ? atoi(argv[1]) : 4000;
    for (int i = 0; i < 20000; i++)
        ring[i] = memset(malloc(old), 1, old);
    for (long i = 0;; i++, usleep(10000)) {
        free(ring[i % 20000]);
        ring[i % 20000] = memset(malloc(500), 1, 500);
    }
}
