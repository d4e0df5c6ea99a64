/* It drops an old queue without freeing it, and so loses 95 KiB/s while it allocates nothing. Only
 * two scans can show that. */
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

void **volatile queue;

int main(void)
{
    for (int i = 0; i < 20000; i++) {
        void **entry = memset(malloc(1000), 1, 1000);
        *entry = queue;
        queue = entry;
    }
    for (; queue; usleep(10000)) {
        void **entry = queue;
        queue = *entry;
        *entry = NULL;
    }
}
