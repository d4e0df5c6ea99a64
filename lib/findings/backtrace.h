/* What a backtrace says: its identity, whether it is whole, and the part worth reading. */
#pragma once

#include "symbols/symbolizer.h"

/* Depends only on the modules' file names and the offsets in them, so it is the same in another
 * run of the same build, and in the `perf script` text of a recording. */
uint64_t backtrace_fingerprint(struct symbolizer *symbolizer, stack_id id);

/* Why the stack ends. One that stops in start-up code is complete, whoever walked it. */
enum stack_end backtrace_end(struct symbolizer *symbolizer, stack_id id);

/* operator new, strdup, xmalloc, g_malloc, the standard libraries and the like. */
bool is_allocator_wrapper(const struct location *location);

/* Not a wrapper, a standard library, start-up, or generated code without a name. */
bool is_own_code(const struct location *location);

/* The index of the location that a site is named after: the first that is no wrapper. */
size_t backtrace_owner(const location_array *locations);

/* Likewise for a finding: if that one has no name, the nearest caller that has. */
size_t backtrace_named_owner(const location_array *locations);

/* The innermost line of Python that is the program's own, or else of an installed package, or else
 * any. NULL if there is none. */
const struct location *backtrace_python_line(const location_array *locations);

/* Names up to `limit` types that the site's blocks may be, given that all have this size. */
size_t backtrace_find_types(struct symbolizer *symbolizer, const location_array *locations,
                            uint64_t size, const char **names, size_t limit);

/* A run of locations that stands for itself `repeats` times over. */
struct stretch {
    size_t first, length, repeats;
    size_t more; /* further calls of the same functions, in no regular order */
};

typedef ARRAY(struct stretch) stretch_array;

/* The backtrace for reading: start-up frames below main dropped, and recursion folded. */
void backtrace_shorten(const location_array *locations, stretch_array *stretches);
