/* swollen lost|held|freed|apart: takes 200,000 blocks of 1,000 B, and then grows no more. `table`
 * holds them, or nothing does, or all but each eighth are freed. With `apart` it keeps as many as
 * that, but they lie together. At a line of input it calls malloc_trim. */
#include "../books.h"

#include <dlfcn.h>

enum {
    COUNT = 200000
};

void *volatile table[COUNT];

int main(int argc, char **argv)
{
    const char *mode = argv[argc - 1];
    for (int i = 0; i < COUNT; i++)
        table[i] = memset(malloc(1000), 1, 1000);
    for (int i = 0; i < COUNT; i++) {
        const int frees = strcmp(mode, "freed") == 0   ? i % 8
                          : strcmp(mode, "apart") == 0 ? i >= COUNT / 8
                                                       : 0;
        if (frees)
            free(table[i]);
        if (frees || strcmp(mode, "lost") == 0)
            table[i] = NULL;
    }
    begin();
    int (*trim)(size_t) = dlsym(RTLD_DEFAULT, "malloc_trim");
    if (trim)
        trim(0);
    begin();
}
