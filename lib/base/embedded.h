/* Text files that scripts/embed builds into the program. A list of them ends with a NULL name. */
#pragma once

struct embedded_file {
    const char *name; /* without its folder */
    const char *text;
};
