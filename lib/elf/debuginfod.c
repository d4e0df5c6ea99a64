/* libdwfl has a client too, but it neither checks what arrives nor asks for the files that dwz
 * shares. The library is loaded on demand: with curl behind it, it would slow every start. */
#include "elf/debuginfod.h"

#include <dlfcn.h>
#include <stdlib.h>

static int fetch(const char *function, const struct build_id *id)
{
    const char *servers = getenv("DEBUGINFOD_URLS");
    if (!servers || !*servers || id->size == 0)
        return -1;
    void *library = dlopen("libdebuginfod.so.1", RTLD_LAZY | RTLD_NODELETE);
    if (!library)
        return -1;

    void *(*begin)(void) = dlsym(library, "debuginfod_begin");
    int (*find)(void *, const unsigned char *, int, char **) = dlsym(library, function);
    void (*end)(void *) = dlsym(library, "debuginfod_end");
    void *client = begin && find && end ? begin() : NULL;
    int descriptor = -1;
    if (client) {
        descriptor = find(client, id->bytes, id->size, NULL);
        end(client);
    }
    dlclose(library);
    return descriptor < 0 ? -1 : descriptor;
}

int debuginfod_fetch_executable(const struct build_id *id)
{
    return fetch("debuginfod_find_executable", id);
}

int debuginfod_fetch_debug_file(const struct build_id *id)
{
    return fetch("debuginfod_find_debuginfo", id);
}
