/* What every unit test needs: cmocka, and random numbers that are the same on every run. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

/* cmocka 2 has this name, and deprecates the older. */
#ifndef assert_uint_in_range
#define assert_uint_in_range assert_in_range
#endif

#define TEST(name) static void name(__attribute__((unused)) void **state)

/* From 0 to `limit` - 1. */
static inline uint64_t random_below(uint64_t *seed, uint64_t limit)
{
    *seed = *seed * 6364136223846793005U + 1442695040888963407U;
    return (*seed >> 24) % limit;
}
