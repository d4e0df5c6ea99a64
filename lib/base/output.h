/* Where a result goes: standard output, or a file that is replaced only once the result is whole.
 */
#pragma once

#include "base/error.h"

#include <stdio.h>

struct output {
    FILE *stream;
    char *path;      /* NULL for standard output */
    char *temporary; /* NULL when writing in place, as to a device or a FIFO */
};

/* Fails if `path` could not be written, without creating anything: call it before long work. */
struct error *output_check(const char *path) MUST_CHECK;
/* NULL or "-" is standard output. */
struct error *output_open(struct output *output, const char *path) MUST_CHECK;
/* Keeps the result if `outcome` is NULL and every write succeeded; returns the first error. */
struct error *output_close(struct output *output, struct error *outcome) MUST_CHECK;
