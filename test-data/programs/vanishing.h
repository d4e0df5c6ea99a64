/* Runs a function on a thread whose stack and registers are gone afterwards, so that it leaves no
 * stale pointer for a scan to find. */
#pragma once

#include <pthread.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/mman.h>

static void run_and_vanish(void *(*function)(void *))
{
    const size_t size = 1 << 18;
    void *stack = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    pthread_attr_t attributes;
    pthread_t thread;
    pthread_attr_init(&attributes);
    pthread_attr_setstack(&attributes, stack, size);
    if (pthread_create(&thread, &attributes, function, NULL) != 0)
        abort();
    pthread_join(thread, NULL);
    munmap(stack, size);
}
