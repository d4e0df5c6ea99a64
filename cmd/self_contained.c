/* Linked only into the one-file build. A static C library that loads another system's shared
 * objects crashes, so every such attempt fails instead: ours, libdw's, and glibc's own for users'
 * names and character sets. The linker's --wrap sends them here. */
#include <stddef.h>

void *refuse_loading(const char *path, int mode) __asm__("__wrap_dlopen");
void *refuse_loading_for_libc(const char *path, int mode) __asm__("__wrap___libc_dlopen_mode");

void *refuse_loading(const char *path, int mode)
{
    (void)path;
    (void)mode;
    return NULL;
}

void *refuse_loading_for_libc(const char *path, int mode)
{
    return refuse_loading(path, mode);
}
