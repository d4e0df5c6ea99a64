/* near_limit MEBIBYTES: holds so much in blocks of 40 bytes, says "ready", and then replaces them
 * one after another until its input ends. It never grows, but a trace of it does. */
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>

struct node {
    struct node *next;
    char text[32];
};

static struct node *first, *last;

static void add(void)
{
    struct node *node = calloc(1, sizeof *node);
    *(last ? &last->next : &first) = node;
    last = node;
}

int main(int argc, char **argv)
{
    for (long i = 0; i < (atol(argv[argc - 1]) << 20) / 48; i++)
        add();
    puts("ready");
    fflush(stdout);
    while (poll(&(struct pollfd){0, POLLIN, 0}, 1, 1) == 0) {
        for (int i = 0; i < 100; i++) {
            struct node *oldest = first;
            first = oldest->next;
            free(oldest);
            add();
        }
    }
}
