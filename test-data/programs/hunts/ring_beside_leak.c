/* The only leak is 11 B a round in lose(). The ring is full before the attach and only replaces its
 * entries, so it is no leak and ranks below. The same holds with the argument "one", which makes an
 * entry a single block. */
#include <stdlib.h>
#include <unistd.h>
static struct entry {
    char *text;
} *volatile ring[5000];
__attribute__((noipa)) static void lose(void)
{
    void *volatile p = malloc(11);
    p = NULL;
}
int main(int argc, char **argv)
{
    for (long i = 0;; i++) {
        struct entry *old = ring[i % 5000];
        if (old) {
            free(old->text);
            free(old);
            lose();
            usleep(2000);
        }
        ring[i % 5000] = malloc(48);
        ring[i % 5000]->text = argc > 1 ? NULL : malloc(1000);
    }
}
