/* The blocks that a language's runtime allocates for itself, and keeps. */
#pragma once

#include "findings/findings.h"

/* After the verdicts. Sets each member's `runtime`, which settles a doubt, and doubts the growth of
 * a JVM's own records in a short trace. It reads no DWARF. */
void label_runtimes(struct findings *findings);
