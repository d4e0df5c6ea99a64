/* bench_heap BLOCKS tree|list|lost: the scan benchmark's heap, of blocks that take 80 bytes. They
 * are linked in a random order, so that following a pointer misses the cache: as a binary tree or a
 * list that a global holds, or as a tree that is lost. The first two lose 1,000 blocks besides. */
#include "vanishing.h"

#include <stdio.h>
#include <string.h>

struct node {
    struct node *children[2];
    char text[56];
};

static struct node *volatile root;
static size_t count;
static const char *shape;

static void *build(void *unused)
{
    struct node **nodes = malloc(count * sizeof *nodes);
    for (size_t i = 0; i < count; i++) {
        size_t other = (size_t)random() % (i + 1);
        nodes[i] = nodes[other];
        nodes[other] = calloc(1, sizeof **nodes);
        snprintf(nodes[other]->text, sizeof nodes[other]->text, "node number %zu", i);
    }
    const size_t width = strcmp(shape, "list") == 0 ? 1 : 2;
    const size_t linked = strcmp(shape, "lost") == 0 ? count : count - 1000;
    for (size_t i = 1; i < linked; i++)
        nodes[(i - 1) / width]->children[(i - 1) % width] = nodes[i];
    root = linked < count ? nodes[0] : NULL;
    explicit_bzero(nodes, count * sizeof *nodes);
    free(nodes);
    return unused;
}

int main(int argc, char **argv)
{
    count = strtoul(argv[1], NULL, 10);
    shape = argv[argc - 1];
    run_and_vanish(build);
    puts("ready");
    fflush(stdout);
    return getchar() == EOF;
}
