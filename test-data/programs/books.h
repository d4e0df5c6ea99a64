/* For programs that keep their own books. Each says "ready", waits for a line, does its work,
 * prints "KEY NUMBER" lines and "done", and waits again. None of this allocates. */
#pragma once

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static inline void say(const char *line)
{
    if (write(STDOUT_FILENO, line, strlen(line)) < 0)
        _exit(1);
}

static inline void wait_for_line(void)
{
    for (char c = 0; c != '\n' && read(STDIN_FILENO, &c, 1) == 1;)
        continue;
}

static inline void begin(void)
{
    say("ready\n");
    wait_for_line();
}

static inline void book(const char *key, long number)
{
    char line[64];
    snprintf(line, sizeof line, "%s %ld\n", key, number);
    say(line);
}

static inline void book_size(size_t size, long blocks)
{
    char key[32];
    snprintf(key, sizeof key, "%zu", size);
    if (blocks > 0)
        book(key, blocks);
}

static inline void finish(void)
{
    say("done\n");
    wait_for_line();
}

/* Hides a pointer from the optimizer, which would otherwise remove the allocation. */
static inline void *keep(void *pointer)
{
    __asm__ volatile("" : "+r"(pointer) : : "memory");
    return pointer;
}

static inline uint32_t random_below(uint64_t *seed, uint32_t limit)
{
    *seed = *seed * 6364136223846793005U + 1442695040888963407U;
    return (uint32_t)(*seed >> 33) % limit;
}
