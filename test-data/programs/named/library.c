/* The other half of holders.c. */
#include <stdlib.h>

struct handle {
    long state[50];
    struct handle *spare;
};

static void *volatile twin;
__thread long padding[5] = {1};
static __thread void *volatile scratch;

struct handle *open_handle(void)
{
    struct handle *handle = calloc(1, sizeof *handle);
    handle->spare = calloc(1, sizeof *handle);
    return handle;
}

void fill_library(void)
{
    twin = calloc(1, 7000);
    scratch = calloc(1, 8000);
}
