/* The dialect that every file is written in: the basic types, and short names for GNU extensions.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define MUST_CHECK __attribute__((warn_unused_result))
#define PRINTF_LIKE(format_at, first_at) __attribute__((format(printf, format_at, first_at)))
#define CLEANUP(function) __attribute__((cleanup(function), unused))
#define UNLIKELY(condition) __builtin_expect(!!(condition), 0)

#define ALWAYS_INLINE __attribute__((always_inline)) inline
/* For a function that most events pass through: it takes in all that it calls in its file, except
 * what is OUT_OF_LINE. That is for the rarer paths, which would crowd the common one. */
#define FLATTEN __attribute__((flatten))
#define OUT_OF_LINE __attribute__((noinline))

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

/* Both evaluate an argument twice. */
#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))

#define SWAP(a, b)              \
    do {                        \
        __typeof__(a) a_ = (a); \
        (a) = (b);              \
        (b) = a_;               \
    } while (0)

/* -1, 0 or 1, for qsort. */
#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

static inline uint64_t align_down(uint64_t address, uint64_t alignment)
{
    return address & ~(alignment - 1);
}

static inline uint64_t align_up(uint64_t address, uint64_t alignment)
{
    return align_down(address + alignment - 1, alignment);
}
