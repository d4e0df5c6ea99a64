/* The file that a recording goes to. It has mode 0600, and gets its name only once recording has
 * really begun, so a try that fails early leaves FILE and FILE.old as they were. */
#pragma once

#include "base/error.h"

struct recording_file {
    int descriptor;
    char *name;      /* NULL if it is written through: see base/io/destination.h */
    char *temporary; /* until it has its name */
    char *old;       /* where an earlier file went, or NULL */
    char *displaced; /* where the FILE.old before it waits until this one proves its worth */
};

/* `file` needs recording_file_close only if this succeeds. */
struct error *recording_file_open(struct recording_file *file, const char *path) MUST_CHECK;
/* Gives it its name. An earlier file may be kept as FILE.old, unless it is empty. */
struct error *recording_file_publish(struct recording_file *file, bool keeps_earlier) MUST_CHECK;
/* Once it holds a sample: the recording before the earlier one can go. */
void recording_file_settle(struct recording_file *file);
/* Returns 0 or an errno. A worthless file gives the earlier ones their names back. */
int recording_file_close(struct recording_file *file, bool is_worthless);
