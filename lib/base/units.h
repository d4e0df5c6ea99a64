/* Times, sizes and counts as people type and read them. */
#pragma once

#include "base/compiler.h"

#include <time.h>

typedef uint64_t nanoseconds;

#define MILLISECOND UINT64_C(1000000)
#define SECOND (1000 * MILLISECOND)
#define MINUTE (60 * SECOND)
#define HOUR (60 * MINUTE)
#define DAY (24 * HOUR)
#define KIB UINT64_C(1024)
#define MIB (1024 * KIB)

static inline double to_seconds(nanoseconds time)
{
    return (double)time / (double)SECOND;
}

/* Sizes come from the trace, so their sums must not wrap round to something plausible. */
static inline uint64_t saturating_add(uint64_t a, uint64_t b)
{
    return a + b < a ? UINT64_MAX : a + b;
}

/* For qsort: of times, or of structures that begin with one. */
static inline int compare_times(const void *left, const void *right)
{
    return COMPARE(*(const nanoseconds *)left, *(const nanoseconds *)right);
}

/* 0 for the clock of a process that is gone. */
nanoseconds time_by_clock(clockid_t clock);
#define time_now() time_by_clock(CLOCK_MONOTONIC)

/* Sleeps between two looks at something, for longer the longer it has been awaited. At a real-time
 * priority, looking without rest would take the CPU from the very thread that is awaited. */
void nap_since(nanoseconds start);

/* Decimal or 0x hex. */
bool parse_number(const char *text, uint64_t *value);
/* A number with an optional K, M or G. */
bool parse_size(const char *text, uint64_t *bytes);
/* Seconds, or a number with ns, us, ms, s, m, h or d. */
bool parse_time(const char *text, nanoseconds *time);

/* Returned by value, so that `format_bytes(n).text` can be an argument of printf. */
struct short_text {
    char text[40];
};

/* "48,120" */
struct short_text format_count(uint64_t count);
/* "52 B", "7.4 KiB" */
struct short_text format_bytes(double bytes);
/* "10 ms", "10.0 s", "2.5 min" */
struct short_text format_duration(nanoseconds time);

static inline const char *plural(uint64_t count)
{
    return count == 1 ? "" : "s";
}
