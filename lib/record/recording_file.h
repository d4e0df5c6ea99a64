/* The file that a recording goes to. It has mode 0600, and gets its name only once recording has
 * really begun, so a try that fails early leaves FILE and FILE.old as they were. */
#pragma once

#include "base/error.h"

#include <stdbool.h>

struct recording_file {
    int descriptor;
    char *name;      /* NULL if it is written through: see base/io/destination.h */
    char *temporary; /* until it has its name */
    char *old;       /* where an earlier file went, or NULL */
};

/* `file` needs recording_file_close only if this succeeds. */
struct error *recording_file_open(struct recording_file *file, const char *path) MUST_CHECK;
/* Gives it its name. An earlier file is kept as FILE.old, unless it is empty. */
struct error *recording_file_publish(struct recording_file *file) MUST_CHECK;
/* Returns 0 or an errno. A worthless file gives its name back to the earlier one. */
int recording_file_close(struct recording_file *file, bool is_worthless);
