/* What a hunt adds to a report: the processes that its rates leave out, and what the tracing cost.
 * All are printable, the caller frees them, and the notes are NULL where there is nothing to say.
 */
#pragma once

#include "findings/findings.h"

char *note_left_out(const struct findings *findings);
char *note_cost(const struct findings *findings);

/* "about 4 times slower", "about 30% slower" */
char *describe_slowdown(double factor) NEVER_NULL;
