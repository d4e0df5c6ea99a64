/* No leak: 80 B are allocated once. --fail-on leak exits 0. */
#include <stdlib.h>
#include <unistd.h>
void *volatile sink;
int main(void)
{
    sleep(3);
    for (int i = 0; i < 10; i++)
        sink = malloc(8);
    pause();
}
