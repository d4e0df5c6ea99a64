/* A stream for a result. A plain file is replaced only once the result is whole. */
#pragma once

#include "base/error.h"

#include <stdio.h>

struct output {
    FILE *stream;
    char *path;      /* NULL for standard output */
    char *temporary; /* NULL when writing through: see destination.h */
};

/* NULL or "-" is standard output. */
struct error *output_open(struct output *output, const char *path) MUST_CHECK;
/* Keeps the result if `outcome` is NULL and every write succeeded; returns the first error. */
struct error *output_close(struct output *output, struct error *outcome) MUST_CHECK;
