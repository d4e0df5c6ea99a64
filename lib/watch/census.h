/* What a process's descriptors are open on, counted by kind or by path. */
#pragma once

#include "base/intern.h"

/* All zeros is empty. A name is a path, or a kind such as "pipe"; it is untrusted text. */
struct census {
    struct string_set names;
    ARRAY(uint64_t) counts; /* by the id of the name */
    uint64_t total;
};

/* `link` is as /proc/PID/fd has it. `protocol` is a socket's, or "". */
void census_add(struct census *census, const char *link, const char *protocol);
void census_add_all(struct census *census, const struct census *more);
void census_deinit(struct census *census);

struct pile {
    const char *name;   /* of one that was added; it belongs to the later census */
    size_t folder_size; /* if the pile is of several files: the length of their folder in `name` */
    int64_t gain;
};

typedef ARRAY(struct pile) pile_array;

/* What there is more of, the largest gain first. Files that are open once count by folder, so that
 * temporary files make one pile, and a log that was rotated makes none. */
pile_array census_compare(const struct census *before, const struct census *after);
