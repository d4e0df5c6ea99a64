/* A leak, held by `subscribers`, from subscribe(): 1 KiB every 15 s, beside a cache of 20 MB that
 * is renewed all the time. It has 3,000 older blocks, as after half a day. "Nothing leaks" is
 * wrong. */
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
struct subscriber {
    struct subscriber *next;
    char topic[];
} * subscribers;
void *cache[10000];
__attribute__((noipa)) void subscribe(size_t size)
{
    struct subscriber *added = memset(malloc(size), 's', size);
    added->next = subscribers, subscribers = added;
}
int main(void)
{
    for (int i = 0; i < 3000; i++)
        subscribe(1024);
    for (long i = 0;; i++) {
        free(cache[i % 10000]), memset(cache[i % 10000] = malloc(2000), 1, 2000);
        if (i < 10000)
            continue;
        usleep(10000);
        if (i % 1500 == 0)
            subscribe(1024);
    }
}
