/* No leak: the bytes in use stay at 60 MB. RSS grows because four scattered small blocks are freed
 * for each large one taken, so the allocator's free memory grows. Runs for 40 s. */
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
enum {
    COUNT = 60000
};
void *table[COUNT];
int main(void)
{
    for (int i = 0; i < COUNT; i++)
        memset(table[i] = malloc(1000), 1, 1000);
    for (int i = 0; i < COUNT; i += 8, usleep(5000)) {
        for (int k = 0; k < 8; k += 2)
            free(table[i + k]), table[i + k] = NULL;
        memset(table[i] = malloc(4000), 1, 4000);
    }
}
