/* File descriptors and whole files. */
#pragma once

#include "base/error.h"

void close_pointee(const int *descriptor);
/* "unused", because a descriptor may be held only for its lock. */
#define AUTO_CLOSE CLEANUP(close_pointee) __attribute__((unused))

/* Opens a path that may come from a trace, so never a FIFO or a device, whose mere opening can
 * block or act. Returns -1 for those, and on failure. */
int open_regular_file(const char *path);

/* Reads a whole file of at most `limit` bytes and adds a NUL. `size` may be NULL. */
struct error *read_file(const char *path, size_t limit, char **text, size_t *size) MUST_CHECK;

/* Returns how much was written; if that is less than `size`, errno says why. */
size_t write_fully(int descriptor, const void *bytes, size_t size);

bool same_file(int descriptor, const char *path);
bool is_readable_now(int descriptor);

/* Raises the limit on open files as far as this user may. */
void allow_many_descriptors(void);
/* Whether only a few more can be opened. */
bool descriptors_are_running_out(void);
