/* two_heaps LIBRARY: has that allocator beside glibc. A list goes back and forth between their
 * heaps, and so does a lost one. */
#include "books.h"
#include "vanishing.h"

#include <dlfcn.h>

static void *(*other_malloc)(size_t);
static void **volatile list;

static void **make_list(int length)
{
    void **head = NULL;
    for (int i = 0; i < length; i++) {
        void **node = memset(i % 2 ? other_malloc(4096) : malloc(3000), 0, 3000);
        *node = head;
        head = node;
    }
    return head;
}

static void *work(void *unused)
{
    list = make_list(1000);
    keep(make_list(600));
    return unused;
}

int main(int argc, char **argv)
{
    other_malloc = dlsym(dlopen(argv[argc - 1], RTLD_NOW | RTLD_LOCAL), "malloc");
    run_and_vanish(work);
    begin();
}
