/* A library for stack_loader.c. Build it with -DNAME=function -DSIZE=bytes -DFRAME=bytes. */
#include <stdlib.h>

static void *volatile kept;

__attribute__((noinline)) void NAME(void)
{
    char buffer[FRAME];
    __asm__ volatile("" : : "r"(buffer) : "memory");
    kept = malloc(SIZE);
}

__attribute__((constructor)) static void on_load(void)
{
    NAME();
    __asm__ volatile("");
}
