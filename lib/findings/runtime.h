/* The blocks that the C and C++ runtimes allocate once and keep for the life of the process. */
#pragma once

#include "findings/findings.h"

/* After the verdicts. Sets each member's `runtime`, which settles a doubt. It reads no DWARF. */
void label_runtimes(struct findings *findings);
