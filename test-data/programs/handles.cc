// Leaks things other than heap blocks: files, descriptors, widgets whose maker may throw, and
// pieces of a pool that test-data/probe-sets/pool.json describes.
#include "books.h"

#include <fcntl.h>

#define SEPARATE __attribute__((noipa))

enum {
    REQUESTS = 30
};
static char pool[1 << 20];

extern "C" SEPARATE void *pool_take(int *used, int tag, size_t size)
{
    if (size > sizeof pool - *used || tag < 0)
        return (void *)-1;
    *used += size;
    return pool + *used - size;
}

extern "C" SEPARATE void pool_give(int *used, void *piece)
{
    keep(used);
    keep(piece);
}

namespace toolkit
{
SEPARATE int *create(int kind)
{
    if (kind < 0)
        throw kind;
    return new int(kind);
}

SEPARATE void destroy(int *widget)
{
    delete widget;
}
} // namespace toolkit

static int used, caught;

static SEPARATE void serve_request(int number)
{
    FILE *file = fopen("/dev/null", "r");
    int descriptor = open("/dev/null", O_RDONLY);
    int *widget = toolkit::create(number);
    void *piece = pool_take(&used, 1, 100);

    keep(fopen("/no/such/file", "r"));
    open("/no/such/file", O_RDONLY);
    pool_take(&used, -1, 100);
    try {
        toolkit::create(-1);
    } catch (int) {
        caught++;
    }

    if (number % 2 != 0)
        fclose(file);
    if (number % 3 != 0)
        close(descriptor);
    if (number % 5 != 0)
        toolkit::destroy(widget);
    if (number % 6 != 0)
        pool_give(&used, piece);
}

int main()
{
    begin();
    for (int i = 0; i < REQUESTS; i++) {
        serve_request(i);
        usleep(2000);
    }
    book("files", REQUESTS / 2);
    book("descriptors", REQUESTS / 3);
    book("widgets", REQUESTS / 5);
    book("pieces", REQUESTS / 6);
    book("requests", REQUESTS);
    book("caught", caught);
    finish();
}
