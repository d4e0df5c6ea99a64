/* Text files that scripts/embed builds into the program. A list of them ends with a NULL name. */
#pragma once

#include "base/span.h"

struct embedded_file {
    const char *name; /* without its folder */
    const char *text;
};

/* NULL if the list has none of that name. */
static inline const char *embedded_text(const struct embedded_file *files, struct span name)
{
    while (files->name && !span_equals(name, files->name))
        files++;
    return files->text;
}
