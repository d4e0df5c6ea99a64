/* bench_heap BLOCKS tree|list|lost|ordered [BYTES|mixed [WORKERS]]: the scan benchmark's heap. Its
 * blocks have 72 bytes, or so many, or from 24 to 1,000. They are linked in a random order, so that
 * following a pointer misses the cache: as a binary tree or a list that a global holds, or as a
 * tree that is lost. An ordered tree is linked as it was allocated. All but the lost one lose 1,000
 * blocks besides. Its workers share all that, until the input ends.
 *
 * Built with LeakSanitizer, it prints the seconds that a check takes, for each line of input. */
#include "vanishing.h"

#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

struct node {
    struct node *children[2];
    char text[];
};

__attribute__((weak)) int __lsan_do_recoverable_leak_check(void);

static struct node *volatile root;
static size_t count, size;
static const char *shape;

static struct node *make_node(size_t number)
{
    const size_t bytes = size ?: 24 + (size_t)random() % (random() % 4 ? 200 : 977);
    struct node *node = calloc(1, bytes);
    snprintf(node->text, bytes - sizeof *node, "node number %zu", number);
    return node;
}

static void *build(void *unused)
{
    const int is_ordered = strcmp(shape, "ordered") == 0;
    struct node **nodes = malloc(count * sizeof *nodes);
    for (size_t i = 0; i < count; i++) {
        size_t other = is_ordered ? i : (size_t)random() % (i + 1);
        nodes[i] = nodes[other];
        nodes[other] = make_node(i);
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

static double now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec + time.tv_nsec / 1e9;
}

int main(int argc, char **argv)
{
    count = strtoul(argv[1], NULL, 10);
    shape = argv[2];
    size = argc > 3 ? strtoul(argv[3], NULL, 10) : 72;
    run_and_vanish(build);
    for (int workers = argc > 4 ? atoi(argv[4]) : 0; workers > 0; workers--)
        if (fork() == 0)
            _exit(poll(&(struct pollfd){STDIN_FILENO, 0, 0}, 1, -1) < 0);
    dprintf(STDOUT_FILENO, "ready\n");
    while (getchar() != EOF && __lsan_do_recoverable_leak_check) {
        const double start = now();
        __lsan_do_recoverable_leak_check();
        dprintf(STDOUT_FILENO, "%f\n", now() - start);
    }
    _exit(0);
}
