/* A trace has each line of Python as a tiny mapping of its own, whose name says it all:
 * "[python] 31:index:/srv/app.py". So it passes through perf and its text unharmed. */
#pragma once

#include "base/span.h"

struct source_line {
    struct span function, file;
    uint32_t line;
};

/* The caller frees it. */
char *name_source_line(const char *function, const char *file, uint32_t line) NEVER_NULL;
/* False for the path of anything else. */
bool parse_source_line(const char *path, struct source_line *line);
