/* Loads and unloads each library named, and prints where it lay. */
#include <dlfcn.h>
#include <link.h>
#include <stdio.h>

int main(int argc, char **argv)
{
    for (int i = 1; i < argc; i++) {
        void *library = dlopen(argv[i], RTLD_LAZY);
        struct link_map *map;
        if (!library || dlinfo(library, RTLD_DI_LINKMAP, &map) != 0)
            return 1;
        printf("%#lx\n", (unsigned long)map->l_addr);
        dlclose(library);
    }
    return 0;
}
