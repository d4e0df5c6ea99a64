/* What a path given to -o stands for.
 *
 * Only a plain file under its own name may be replaced by renaming another over it. All else is
 * written through: devices, FIFOs, and the links in /proc behind /dev/stdout and /dev/fd/N, which
 * stand for a file that somebody has open, and that may have another name or none. */
#pragma once

#include "base/error.h"

/* NULL, "-", or a link to our own standard output. */
bool destination_is_standard_output(const char *path);

/* Fails if `path` could not be written, without creating anything: call it before long work. */
struct error *destination_check(const char *path) MUST_CHECK;

/* The name of the plain file, existing or not, that any symbolic links lead to. The caller frees
 * it. NULL if the destination is to be written through. */
char *destination_own_name(const char *path);

/* For one without a name of its own. Returns a descriptor, or -1. */
int destination_open_through(const char *path, bool waits_for_reader);
