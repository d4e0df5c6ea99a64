/* One leak of about 30 KiB/s, in lose(), though no two blocks have the same stack. --fail-on leak
 * exits 3. */
#include <stdlib.h>
#include <unistd.h>
#define KEEP __attribute__((noipa)) static void
void *volatile sink;
KEEP descend(unsigned path, int depth);
KEEP lose(void)
{
    sink = malloc(64);
    sink = NULL;
}
KEEP left(unsigned path, int depth)
{
    descend(path, depth);
    sink = NULL;
}
KEEP right(unsigned path, int depth)
{
    descend(path, depth);
    sink = NULL;
}
KEEP descend(unsigned path, int depth)
{
    if (depth == 0)
        lose();
    else if (path & 1)
        left(path >> 1, depth - 1);
    else
        right(path >> 1, depth - 1);
    sink = NULL;
}
int main(void)
{
    for (unsigned i = 0;; i++, usleep(2000))
        descend(i, 20);
}
