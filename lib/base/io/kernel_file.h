/* The small text files of /proc and /sys. */
#pragma once

#include "base/span.h"
#include "base/units.h"

#define MAX_PROC_FILE (256 * MIB)

/* A file of /proc or /sys, which the caller frees; "" if it cannot be read. */
char *read_kernel_file(const char *path_format, ...) PRINTF_LIKE(1, 2) NEVER_NULL;

/* What follows "KEY:" on its line in `text`; empty if there is no such line. */
struct span proc_find_value(const char *text, const char *key);
/* Of the line "KEY:  1680 kB" in `text`, or 0. A size comes in bytes. */
uint64_t proc_find_number(const char *text, const char *key);

/* What the machine could give without swapping; 0 if unknown. */
uint64_t proc_available_memory(void);
